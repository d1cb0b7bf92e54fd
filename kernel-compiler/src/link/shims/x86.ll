; The x86 instructions in `x86.rs`, which LLVM has no portable IR for.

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

; The modes are nearest, down, up and toward zero. Bit 2 asks for the current one, which is nearest.
define <8 x i16> @kernel.f16c.narrow8(<8 x float> %x, i32 %options) alwaysinline {
  %nearest = fptrunc <8 x float> %x to <8 x half>
  %bits = bitcast <8 x half> %nearest to <8 x i16>
  %back = fpext <8 x half> %nearest to <8 x float>
  %mode = and i32 %options, 7
  %negative = icmp slt <8 x i16> %bits, zeroinitializer
  %step = select <8 x i1> %negative, <8 x i16> splat (i16 -1), <8 x i16> splat (i16 1)
  %over = fcmp ogt <8 x float> %back, %x
  %under = fcmp olt <8 x float> %back, %x
  %lower = sub <8 x i16> %bits, %step
  %higher = add <8 x i16> %bits, %step
  %down = select <8 x i1> %over, <8 x i16> %lower, <8 x i16> %bits
  %up = select <8 x i1> %under, <8 x i16> %higher, <8 x i16> %bits
  %truncated = select <8 x i1> %negative, <8 x i16> %up, <8 x i16> %down
  %is_down = icmp eq i32 %mode, 1
  %is_up = icmp eq i32 %mode, 2
  %is_truncated = icmp eq i32 %mode, 3
  %first = select i1 %is_down, <8 x i16> %down, <8 x i16> %bits
  %second = select i1 %is_up, <8 x i16> %up, <8 x i16> %first
  %result = select i1 %is_truncated, <8 x i16> %truncated, <8 x i16> %second
  ret <8 x i16> %result
}

define <8 x i16> @kernel.f16c.narrow4(<4 x float> %x, i32 %options) alwaysinline {
  %padded = shufflevector <4 x float> %x, <4 x float> zeroinitializer,
    <8 x i32> <i32 0, i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7>
  %result = call <8 x i16> @kernel.f16c.narrow8(<8 x float> %padded, i32 %options)
  ret <8 x i16> %result
}
