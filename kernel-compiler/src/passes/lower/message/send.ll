; Sends panics and prints to the host, in the layouts of `kernel_image::contract::abi`. The compiler
; fills in each name in capitals.

define ptr addrspace(1) @kernel.field(i64 %address, i64 %offset) alwaysinline {
  %context = inttoptr i64 %address to ptr addrspace(1)
  %field = getelementptr i8, ptr addrspace(1) %context, i64 %offset
  ret ptr addrspace(1) %field
}

; The first word of the kernel's key, which is filled in when the kernel is loaded.
define i64 @kernel.key() alwaysinline {
  %key = call i64 asm sideeffect "mov.u64 $0, $KEY;", "=l"()
  ret i64 %key
}

; Sets the error code, and says whether this thread was the first to.
define i1 @kernel.claim(i64 %context) alwaysinline {
  %code = call ptr addrspace(1) @kernel.field(i64 %context, i64 $CODE)
  %pair = cmpxchg ptr addrspace(1) %code, i32 0, i32 1 syncscope("device") monotonic monotonic
  %first = extractvalue { i32, i1 } %pair, 1
  ret i1 %first
}

; A trap would destroy the CUDA context. Exiting also releases barriers and shuffles.
define void @kernel.exit() alwaysinline {
  call void asm sideeffect "exit;", ""()
  ret void
}

define ptr addrspace(1) @kernel.put32(ptr addrspace(1) %at, i32 %value) alwaysinline {
  store i32 %value, ptr addrspace(1) %at
  %next = getelementptr i8, ptr addrspace(1) %at, i64 4
  ret ptr addrspace(1) %next
}

define ptr addrspace(1) @kernel.put(ptr addrspace(1) %at, i64 %value) alwaysinline {
  store i64 %value, ptr addrspace(1) %at
  %next = getelementptr i8, ptr addrspace(1) %at, i64 8
  ret ptr addrspace(1) %next
}

; The size of a string or slice in the payload: its two lengths, then its bytes, up to a multiple of
; 8.
define i64 @kernel.run_size(i64 %len, i64 %item) alwaysinline {
  %bytes = mul i64 %len, %item
  %padded = add i64 %bytes, 23
  %size = and i64 %padded, -8
  ret i64 %size
}

define ptr addrspace(1) @kernel.put_run(ptr addrspace(1) %at, ptr %from, i64 %len, i64 %item, i64 %most) alwaysinline {
  %sent = call i64 @llvm.umin.i64(i64 %len, i64 %most)
  %second = call ptr addrspace(1) @kernel.put(ptr addrspace(1) %at, i64 %len)
  %data = call ptr addrspace(1) @kernel.put(ptr addrspace(1) %second, i64 %sent)
  %bytes = mul i64 %sent, %item
  call void @llvm.memcpy.p1.p0.i64(ptr addrspace(1) %data, ptr %from, i64 %bytes, i1 false)
  %size = call i64 @kernel.run_size(i64 %sent, i64 %item)
  %next = getelementptr i8, ptr addrspace(1) %at, i64 %size
  ret ptr addrspace(1) %next
}

define ptr addrspace(1) @kernel.record(i64 %context) alwaysinline {
  %field = call ptr addrspace(1) @kernel.field(i64 %context, i64 $RECORD)
  %record = load ptr addrspace(1), ptr addrspace(1) %field
  ret ptr addrspace(1) %record
}

; Fills in the record, and gives the address of its payload.
define ptr addrspace(1) @kernel.begin_panic(ptr addrspace(1) %record, i32 %site) alwaysinline {
  %key = call i64 @kernel.key()
  %a = getelementptr i8, ptr addrspace(1) %record, i64 4
  %b = call ptr addrspace(1) @kernel.put32(ptr addrspace(1) %a, i32 %site)
  %c = call ptr addrspace(1) @kernel.put(ptr addrspace(1) %b, i64 %key)
  call void asm sideeffect "{ .reg .v4 .b32 %t, %b; mov.v4.u32 %t, %tid; mov.v4.u32 %b, %ctaid; st.global.v2.u32 [$0], {%t.x, %t.y}; st.global.v2.u32 [$0+8], {%t.z, %b.x}; st.global.v2.u32 [$0+16], {%b.y, %b.z}; }", "l,~{memory}"(ptr addrspace(1) %c)
  %payload = getelementptr i8, ptr addrspace(1) %c, i64 24
  ret ptr addrspace(1) %payload
}

; Reserves space in the log and gives the address for the values, or null if the print is dropped.
define ptr addrspace(1) @kernel.begin_print(i64 %context, i32 %site, i64 %size) alwaysinline {
  %log_field = call ptr addrspace(1) @kernel.field(i64 %context, i64 $LOG)
  %capacity_field = call ptr addrspace(1) @kernel.field(i64 %context, i64 $CAPACITY)
  %used_field = call ptr addrspace(1) @kernel.field(i64 %context, i64 $USED)
  %log = load ptr addrspace(1), ptr addrspace(1) %log_field
  %capacity = load i64, ptr addrspace(1) %capacity_field
  %start = atomicrmw add ptr addrspace(1) %used_field, i64 %size syncscope("device") monotonic
  %entry = getelementptr i8, ptr addrspace(1) %log, i64 %start
  %end = add i64 %start, %size
  %fits = icmp ule i64 %end, %capacity
  br i1 %fits, label %write, label %drop
write:
  %key = call i64 @kernel.key()
  %size32 = trunc i64 %size to i32
  %a = call ptr addrspace(1) @kernel.put32(ptr addrspace(1) %entry, i32 %size32)
  %b = call ptr addrspace(1) @kernel.put32(ptr addrspace(1) %a, i32 %site)
  %values = call ptr addrspace(1) @kernel.put(ptr addrspace(1) %b, i64 %key)
  ret ptr addrspace(1) %values
drop:
  %dropped_field = call ptr addrspace(1) @kernel.field(i64 %context, i64 $DROPPED)
  %dropped = atomicrmw add ptr addrspace(1) %dropped_field, i64 1 syncscope("device") monotonic
  %straddles = icmp ult i64 %start, %capacity
  br i1 %straddles, label %close, label %done
close:
  store i32 0, ptr addrspace(1) %entry
  br label %done
done:
  ret ptr addrspace(1) null
}
