; The shims that the tables in this folder name, and the bodies of some `gpu!` operations. Only what
; a kernel uses is linked.

; These stay opaque while the optimiser runs. Later passes replace them.
declare i64 @kernel.context_address() memory(none) speculatable nounwind willreturn nosync
declare i64 @kernel.extent_word(i32) memory(none) speculatable nounwind willreturn nosync
declare i64 @kernel.unchanging(i64) memory(none) speculatable nounwind willreturn nosync
declare i64 @kernel.unaliased(i64) memory(none) speculatable nounwind willreturn nosync
declare void @kernel.read_only_argument(i64) memory(inaccessiblemem: write) nounwind willreturn nosync
declare i64 @kernel.parameter_address(i64) memory(none) nounwind willreturn nosync

@dynamic_shared = external addrspace(3) global [0 x i8], align 128

define ptr @kernel.dynamic_shared() alwaysinline {
  ret ptr addrspacecast (ptr addrspace(3) @dynamic_shared to ptr)
}

define ptr @kernel.context() alwaysinline {
  %address = call i64 @kernel.context_address()
  %global = inttoptr i64 %address to ptr addrspace(1)
  %generic = addrspacecast ptr addrspace(1) %global to ptr
  ret ptr %generic
}

define i64 @kernel.extent(i32 %which) alwaysinline {
  %word = call i64 @kernel.extent_word(i32 %which)
  ret i64 %word
}

define i64 @kernel.read_only(i64 %address) alwaysinline {
  %marked = call i64 @kernel.unchanging(i64 %address)
  ret i64 %marked
}

define i64 @kernel.restrict(i64 %address) alwaysinline {
  %marked = call i64 @kernel.unaliased(i64 %address)
  ret i64 %marked
}

define i64 @kernel.parameter(i64 %word) alwaysinline {
  %address = call i64 @kernel.parameter_address(i64 %word)
  ret i64 %address
}

define i128 @kernel.no_features() alwaysinline {
  ret i128 0
}

define i32 @kernel.memcmp(ptr %a, ptr %b, i64 %len) inlinehint {
start:
  br label %check
check:
  %at = phi i64 [ 0, %start ], [ %next, %compare ]
  %ended = icmp eq i64 %at, %len
  br i1 %ended, label %done, label %compare
compare:
  %in_a = getelementptr inbounds i8, ptr %a, i64 %at
  %in_b = getelementptr inbounds i8, ptr %b, i64 %at
  %x = load i8, ptr %in_a
  %y = load i8, ptr %in_b
  %order = call i32 @llvm.ucmp.i32.i8(i8 %x, i8 %y)
  %next = add nuw i64 %at, 1
  %same = icmp eq i8 %x, %y
  br i1 %same, label %check, label %done
done:
  %result = phi i32 [ 0, %check ], [ %order, %compare ]
  ret i32 %result
}

define i64 @kernel.strlen(ptr %text) inlinehint {
start:
  br label %scan
scan:
  %at = phi i64 [ 0, %start ], [ %next, %scan ]
  %address = getelementptr inbounds i8, ptr %text, i64 %at
  %byte = load i8, ptr %address
  %next = add nuw i64 %at, 1
  %ended = icmp eq i8 %byte, 0
  br i1 %ended, label %done, label %scan
done:
  ret i64 %at
}
