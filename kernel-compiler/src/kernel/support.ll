; What kernels call in place of the functions in `substitute.rs`, and of some `gpu!` operations.
; Only what a kernel uses is linked.

; These stay opaque while the optimiser runs. Later stages replace them.
declare i64 @kernel.context_address() memory(none) speculatable nounwind willreturn nosync
declare i64 @kernel.unchanging(i64) memory(none) speculatable nounwind willreturn nosync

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

define i64 @kernel.read_only(i64 %address) alwaysinline {
  %marked = call i64 @kernel.unchanging(i64 %address)
  ret i64 %marked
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

define <4 x float> @kernel.sse.min(<4 x float> %a, <4 x float> %b) alwaysinline {
  %first = fcmp olt <4 x float> %a, %b
  %result = select <4 x i1> %first, <4 x float> %a, <4 x float> %b
  ret <4 x float> %result
}

define <4 x float> @kernel.sse.max(<4 x float> %a, <4 x float> %b) alwaysinline {
  %first = fcmp ogt <4 x float> %a, %b
  %result = select <4 x i1> %first, <4 x float> %a, <4 x float> %b
  ret <4 x float> %result
}

; The predicate's low bits pick equal, less, less or equal, or unordered. Bit 2 negates.
define <4 x float> @kernel.sse.compare(<4 x float> %a, <4 x float> %b, i8 %predicate) alwaysinline {
  %equal = fcmp oeq <4 x float> %a, %b
  %less = fcmp olt <4 x float> %a, %b
  %at_most = fcmp ole <4 x float> %a, %b
  %unordered = fcmp uno <4 x float> %a, %b
  %bits = bitcast i8 %predicate to <8 x i1>
  %odd = extractelement <8 x i1> %bits, i32 0
  %upper = extractelement <8 x i1> %bits, i32 1
  %negate = extractelement <8 x i1> %bits, i32 2
  %low = select i1 %odd, <4 x i1> %less, <4 x i1> %equal
  %high = select i1 %odd, <4 x i1> %unordered, <4 x i1> %at_most
  %holds = select i1 %upper, <4 x i1> %high, <4 x i1> %low
  %fails = xor <4 x i1> %holds, splat (i1 true)
  %answer = select i1 %negate, <4 x i1> %fails, <4 x i1> %holds
  %mask = sext <4 x i1> %answer to <4 x i32>
  %result = bitcast <4 x i32> %mask to <4 x float>
  ret <4 x float> %result
}

; What does not fit, NaN included, gives the least integer.
define <4 x i32> @kernel.sse.truncate(<4 x float> %x) alwaysinline {
  %size = call <4 x float> @llvm.fabs.v4f32(<4 x float> %x)
  %fits = fcmp olt <4 x float> %size, splat (float 2147483648.0)
  %integer = fptosi <4 x float> %x to <4 x i32>
  %result = select <4 x i1> %fits, <4 x i32> %integer, <4 x i32> splat (i32 -2147483648)
  ret <4 x i32> %result
}
