// Each CASE breaks one rule when `bad` is set, and is its own corrected twin when it is not.
//
// test_faults.py reads this file. After a CASE come its chip and core count, where they are not
// ascend910b and 1. The line at fault ends in "! rule: words of the message".
//
// A case starts with all pipes idle. `a` holds x, which is 0, 1, 2, ...; `b` and `c` are unwritten;
// all three have 256 floats. `ids` holds the byte offsets 0, 4, 8, ... and y is already written.
// clang-format off
#include "kernel_operator.h"

using namespace AscendC;

template <HardEvent event>
__aicore__ inline void Sync() {
  const TEventID id = GetTPipePtr()->FetchEventID(event);
  SetFlag<event>(id);
  WaitFlag<event>(id);
}

__aicore__ inline void Fence() { PipeBarrier<PIPE_V>(); }
__aicore__ inline void Drain() { PipeBarrier<PIPE_ALL>(); }

template <typename T, typename U>
__aicore__ inline LocalTensor<T> As(const LocalTensor<U>& tensor) { return tensor.template ReinterpretCast<T>(); }

template <typename T>
__aicore__ inline GlobalTensor<T> Gm(GM_ADDR address) {
  GlobalTensor<T> tensor;
  tensor.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(address));
  return tensor;
}

__aicore__ inline LocalTensor<float> Floats(int64_t count) {
  TBuf<TPosition::VECCALC> buffer;
  GetTPipePtr()->InitBuffer(buffer, count * sizeof(float));
  return buffer.Get<float>();
}

__aicore__ inline void Flush(const GlobalTensor<float>& line) { DataCacheCleanAndInvalid<float, CacheLine::SINGLE_CACHE_LINE>(line); }

__aicore__ inline MrgSortSrcList<float> Lists(const LocalTensor<float>& records) { return {records, records[64], records[128], records[192]}; }

__aicore__ inline MrgSortSrcList<float> Sorted(const LocalTensor<float>& records, const LocalTensor<float>& scores, const LocalTensor<uint32_t>& indices) {
  Sort32(records, scores, indices, 4);
  Fence();
  return Lists(records);
}

__aicore__ inline MrgSort4Info Lengths(uint16_t first, uint16_t second, uint16_t third, uint16_t fourth, bool suspends = false, uint16_t valid = 15, uint16_t repeats = 1) {
  const uint16_t lengths[] = {first, second, third, fourth};
  return {lengths, suspends, valid, repeats};
}

#define CASE(name) if (data.line == __LINE__)

extern "C" __global__ __aicore__ void faults(GM_ADDR input, GM_ADDR output, GM_ADDR workspace, GM_ADDR tiling) {
  GET_TILING_DATA(data, tiling);
  const bool bad = data.bad;
  const int64_t core = GetBlockIdx();
  const GlobalTensor<float> x = Gm<float>(input), y = Gm<float>(output), w = Gm<float>(workspace);
  TPipe pipe;
  const LocalTensor<float> a = Floats(256), b = Floats(256), c = Floats(256);
  const LocalTensor<uint32_t> ids = As<uint32_t>(Floats(256));
  const LocalTensor<uint8_t> bits = As<uint8_t>(c);
  TQue<TPosition::VECIN, 1> in;
  TQue<TPosition::VECOUT, 1> out;
  pipe.InitBuffer(in, 2, 256);
  pipe.InitBuffer(out, 1, 256);
  DataCopy(a, x, 256);
  ArithProgression(As<int32_t>(ids), 0, 4, 256);
  Drain();
  if (core == 0) DataCopy(y, a, 256);
  Drain();

  // 1. What the chip lacks.
  CASE(scatter_on_910b) {
    if (bad) Scatter(b, a, ids, 0, 8);  // ! unsupported: ascend910b does not have this call
    else Gather(b, a, ids, 0, 8);
  }
  CASE(padded_copy_on_310p) {  // ascend310p
    if (bad) DataCopyPad(y, a, DataCopyExtParams{1, 32, 0, 0, 0});  // ! unsupported: ascend310p does not have this call
    else DataCopy(y, a, 8);
  }
  CASE(shift_on_310p) {  // ascend310p
    if (bad) ShiftRight(As<int32_t>(b), As<int32_t>(a), 1, 8);  // ! unsupported: does not have this call
    else Muls(As<int32_t>(b), As<int32_t>(a), 2, 8);
  }
  CASE(unsigned_arithmetic) {
    if (bad) Add(ids, ids, ids, 8);  // ! unsupported: for uint32_t
    else Add(As<int32_t>(ids), As<int32_t>(ids), As<int32_t>(ids), 8);
  }
  CASE(wide_and) {
    if (bad) And(ids, ids, ids, 8);  // ! unsupported: for uint32_t
    else And(As<uint16_t>(ids), As<uint16_t>(ids), As<uint16_t>(ids), 16);
  }
  CASE(integer_ordering) {
    CompareScalar(bits, As<int32_t>(ids), 0, bad ? CMPMODE::LT : CMPMODE::EQ, 64);  // ! unsupported: for int32_t
  }
  CASE(cast_to_integer_without_rounding) {
    Cast(As<int32_t>(b), a, bad ? RoundMode::CAST_NONE : RoundMode::CAST_RINT, 8);  // ! unsupported: float to int32_t with CAST_NONE
  }
  CASE(rounded_cast_to_half_on_310p) {  // ascend310p
    Cast(As<half>(b), a, bad ? RoundMode::CAST_RINT : RoundMode::CAST_NONE, 8);  // ! unsupported: float to half with CAST_RINT
  }
  CASE(integer_atomics_on_310p) {  // ascend310p
    if (bad) SetAtomicAdd<int32_t>();  // ! unsupported: for int32_t
    else SetAtomicAdd<float>();
    SetAtomicNone();
  }
  CASE(hardware_sync_on_310p) {  // ascend310p
    if (bad) SyncAll();  // ! unsupported: only the software SyncAll
    else SyncAll(Gm<int32_t>(input), As<int32_t>(b));
  }

  // 2. Alignment and bounds in UB.
  CASE(misaligned_operand) {
    Abs(b, a[bad ? 4 : 8], 8);  // ! ub-access: src starts 16 bytes into its buffer
  }
  CASE(misaligned_copy) {
    DataCopy(b[bad ? 1 : 8], x, 8);  // ! ub-access: not aligned to 32 bytes
  }
  CASE(count_past_the_buffer) {
    Duplicate(b, 0.0f, bad ? 257 : 256);  // ! ub-access: bytes 0..1028, outside its buffer of 1024
  }
  CASE(stride_past_the_buffer) {
    Duplicate(b, 0.0f, 8, 2, 1, bad ? 32 : 31);  // ! ub-access: outside its buffer
  }
  CASE(before_the_buffer) {
    Duplicate(b[bad ? -8 : 0], 0.0f, 8);  // ! ub-access: bytes -32..0
  }
  CASE(padding_past_the_buffer) {
    DataCopyPad(b, x, {1, 1024, 0, 0, 0}, DataCopyPadExtParams<float>{true, 0, bad, 0});  // ! ub-access: bytes 0..1056
  }
  CASE(scalar_past_the_buffer) {
    a.GetValue(bad ? 256 : 255);  // ! ub-access: outside its buffer
  }
  CASE(tensor_without_a_buffer) {
    Abs(bad ? LocalTensor<float>() : b, a, 8);  // ! ub-access: dst has no buffer
  }
  CASE(small_work_tensor) {
    ReduceMax(b, a, c[bad ? 248 : 240], 256, true);  // ! ub-access: the work tensor covers
  }

  // 3. Resources.
  CASE(too_much_ub) {
    TBuf<TPosition::VECCALC> rest;
    pipe.InitBuffer(rest, 188416 - 4864 + bad);  // ! resources: need 188448 bytes of UB
  }
  CASE(too_much_ub_on_310p) {  // ascend310p
    TBuf<TPosition::VECCALC> rest;
    pipe.InitBuffer(rest, 253952 - 4864 + bad);  // ! resources: has 253952 to give
  }
  CASE(too_many_buffers) {
    TBuf<TPosition::VECCALC> more;
    for (int i = 7; i < 64 + bad; ++i) pipe.InitBuffer(more, 32);  // ! resources: at most 64 buffers
  }
  CASE(too_many_queue_buffers) {
    TQue<TPosition::VECIN, 1> more;
    pipe.InitBuffer(more, 6 + bad, 32);  // ! resources: have 9 buffers
  }
  CASE(too_many_events) {
    for (int i = 0; i < 8 + bad; ++i) pipe.AllocEventID<HardEvent::V_S>();  // ! resources: all 8 V_S event IDs
  }
  CASE(second_pipe) {
    if (!bad) pipe.Destroy();
    TPipe other;  // ! resources: only one TPipe
  }
  CASE(no_scratch_for_sin) {
    Floats((188416 - 4864 - (bad ? 736 : 768)) / 4);
    Sin(b, a, 8);  // ! resources: needs 768 bytes of scratch UB
  }

  // 4. GM.
  CASE(read_past_an_input) {
    DataCopy(b, x[bad ? 249 : 248], 8);  // ! gm-access: reads bytes 996..1028, outside the input 'x'
  }
  CASE(read_before_an_input) {
    DataCopy(b, x[bad ? -1 : 0], 8);  // ! gm-access: reads bytes -4..28
  }
  CASE(offset_past_32_bits) {
    DataCopy(b, x[bad ? 1ULL << 32 : 0], 8);  // ! gm-access: outside the input 'x'
  }
  CASE(gap_past_an_output) {
    DataCopy(y, a, DataCopyParams{2, 1, 0, 30 + bad});  // ! gm-access: outside the output 'y'
  }
  CASE(write_past_the_workspace) {
    DataCopy(w[1016 + bad], a, 8);  // ! gm-access: outside the workspace, which has 4096
  }
  CASE(scalar_past_an_input) {
    x.GetValue(255 + bad);  // ! gm-access: outside the input 'x'
  }
  CASE(write_to_an_input) {
    DataCopy(bad ? x : y, a, 8);  // ! gm-access: writes to the input 'x'
  }
  CASE(misaligned_element) {
    DataCopy(b, Gm<float>(input + (bad ? 2 : 4)), 8);  // ! gm-access: not aligned to the element size
  }
  CASE(tensor_without_an_address) {
    DataCopy(b, bad ? GlobalTensor<float>() : x, 8);  // ! gm-access: in no tensor
  }
  CASE(raw_pointer) {
    const float first = x.GetValue(0);  // ! gm-access: dereferences a raw pointer
    b.SetValue(0, bad ? *reinterpret_cast<__gm__ float*>(input) : first);
  }

  // 5. Parameters.
  CASE(rounded_copy) {
    DataCopy(b, x, bad ? 12 : 16);  // ! parameter: would be rounded down
  }
  CASE(rounded_compare) {
    Compare(bits, a, a, CMPMODE::LT, bad ? 96 : 128);  // ! parameter: multiple of 256 bytes
  }
  CASE(zero_count) {
    Abs(b, a, !bad);  // ! parameter: the count is 0
  }
  CASE(zero_repeats) {
    Abs(b, a, 64, !bad, UnaryRepeatParams());  // ! parameter: the repeat count is 0
  }
  CASE(zero_rows) {
    DataCopy(b, x, DataCopyParams{!bad, 1, 0, 0});  // ! parameter: blockCount is 0
  }
  CASE(repeats_that_would_wrap) {
    Duplicate(b, 0.0f, 64, bad ? 257 : 255, 1, 0);  // ! parameter: the repeat count is 257
  }
  CASE(stride_that_would_wrap) {
    Duplicate(b, 0.0f, 64, 1, 1, 255 + bad);  // ! parameter: a repeat stride is 256
  }
  CASE(gap_that_would_wrap) {
    DataCopy(b, x, DataCopyParams{1, 1, 65535 + bad, 0});  // ! parameter: srcStride is 65536
  }
  CASE(too_many_rows) {
    DataCopyPad(Floats(4096 * 8), Gm<float>(workspace), {bad ? 4096 : 1024, 4, 0, 0, 0}, DataCopyPadExtParams<float>());  // ! parameter: blockCount is 4096
  }
  CASE(mask_past_the_repeat) {
    Abs(b, a, 64 + bad, 1, UnaryRepeatParams());  // ! parameter: the mask is 65, outside 1..64
  }
  CASE(bit_mask_past_the_repeat) {
    uint64_t mask[2] = {1, bad};
    Abs(b, a, mask, 1, UnaryRepeatParams());  // ! parameter: among the first 64 lanes
  }
  CASE(part_of_an_element) {
    DataCopyPad(y, a, DataCopyExtParams{1, bad ? 6 : 8, 0, 0, 0});  // ! parameter: not a multiple of the element size
  }
  CASE(too_much_padding) {
    DataCopyPad(b, x, {1, 4, 0, 0, 0}, DataCopyPadExtParams<float>{true, 8 + bad, 0, 0});  // ! parameter: leftPadding is 9
  }
  CASE(gather_count_that_would_wrap) {
    const LocalTensor<float> zeros = Floats(16384), many = Floats(16384);
    Duplicate(zeros, 0.0f, 16384);
    Fence();
    Gather(many, a, As<uint32_t>(zeros), 0, bad ? 16384 : 16320);  // ! parameter: would wrap
  }
  CASE(angle_out_of_range) {
    Duplicate(b, bad ? 70000.0f : 60000.0f, 8);
    Fence();
    Cos(c, b, 8);  // ! parameter: outside -65504..65504
  }
  CASE(select_mode_without_its_operand) {
    Select(b, As<uint8_t>(a), a, 1.0f, bad ? SELMODE::VSEL_TENSOR_TENSOR_MODE : SELMODE::VSEL_TENSOR_SCALAR_MODE, 8);  // ! parameter: goes with a scalar
  }
  CASE(atomic_of_another_type) {
    bad ? SetAtomicAdd<half>() : SetAtomicAdd<float>();
    DataCopy(y, a, 8);  // ! parameter: the atomic mode is for half
    SetAtomicNone();
  }

  // 6. Offsets.
  CASE(misaligned_offset) {
    ids.SetValue(3, bad ? 6 : 8);
    Drain();
    Gather(b, a, ids, 0, 8);  // ! offset: offset 3 is 6, not a multiple of 4
  }
  CASE(offset_past_the_buffer) {
    Gather(b, a, ids, bad ? 4 : 0, 256);  // ! offset: offset 255 is 1020, outside
  }
  CASE(negative_offset) {
    As<int32_t>(ids).SetValue(0, bad ? -4 : 4);
    Drain();
    Gather(b, a[8], ids, 0, 8);  // ! offset: offset 0 is 4294967292
  }
  CASE(far_offset_on_950) {  // ascend950
    ids.SetValue(0, bad ? 131072 : 131070);
    Drain();
    Gather(As<half>(b), As<half>(Floats(40000)), ids, 0, 1);  // ! offset: reaches only 65536 elements
  }
  CASE(scatter_past_the_buffer) {  // ascend310p
    Scatter(b, a, ids, bad ? 4 : 0, 256);  // ! offset: outside the 1020 bytes
  }
  CASE(repeated_scatter_offset) {  // ascend950
    ids.SetValue(5, bad ? 8 : 400);
    Drain();
    Scatter(b, a, ids, 0, 8);  // ! offset: offset 5 is 8, the same as an earlier one
  }

  // 7. Overlap.
  CASE(shifted_overlap) {
    Abs(a[bad ? 8 : 0], a, 64);  // ! overlap: dst and src overlap in part
  }
  CASE(strided_overlap) {
    Abs(a[bad ? 16 : 8], a, 64, 1, {2, 2, 8, 8});  // ! overlap: overlap in part
  }
  CASE(repeat_reads_an_earlier_one) {
    const int stride = bad ? 0 : 8;
    Adds(a, a, 1.0f, 64, 2, {1, 1, stride, stride});  // ! overlap: a repeat reads
  }
  CASE(widening_in_place) {
    Cast(bad ? a : b, As<half>(a), RoundMode::CAST_NONE, 64);  // ! overlap: overlap in part
  }
  CASE(shifted_local_copy) {
    DataCopy(a[bad ? 8 : 16], a, 16);  // ! overlap: overlap in part
  }
  CASE(gather_in_place) {
    Gather(bad ? a : b, a, ids, 0, 8);  // ! overlap: must be apart
  }
  CASE(sin_in_place) {
    Sin(bad ? a : b, a, bits, 8);  // ! overlap: must be apart
  }
  CASE(cos_in_place) {
    Cos(bad ? a : b, a, 8);  // ! overlap: must be apart
  }

  // 8. Bytes that were never written.
  CASE(unwritten_reaches_a_branch) {
    Duplicate(b, 1.0f, bad ? 7 : 8);
    Drain();
    b.GetValue(7);  // ! undefined: element 7 was never written
  }
  CASE(unwritten_reaches_an_address) {
    Duplicate(As<uint32_t>(c), 0u, bad ? 7 : 8);
    Fence();
    Gather(b, a, As<uint32_t>(c), 0, 8);  // ! undefined: offset 7 comes from
  }
  CASE(unwritten_reaches_a_pattern) {
    uint64_t kept;
    CompareScalar(bits, bad ? b : a, 3.0f, CMPMODE::LT, 64);
    Fence();
    GatherMask(b, a, As<uint32_t>(c), true, 64, {1, 1, 8, 8}, kept);  // ! undefined: bit 0 of the pattern
  }
  CASE(padding_lanes_reach_the_output) {
    Duplicate(b, 1.0f, 5);
    Fence();
    Mul(b, b, a, 64);
    Fence();
    Muls(c, b, 0.0f, 64);
    Drain();
    DataCopyPad(y, c, DataCopyExtParams{1, bad ? 24 : 20, 0, 0, 0});  // ! undefined: byte 20 of the output 'y' comes from
  }
  CASE(padding_lanes_reach_a_sum) {
    Duplicate(b, 1.0f, 5);
    Fence();
    ReduceSum(a, b, c, 5 + bad);
    Drain();
    DataCopy(y, a, 8);  // ! undefined: byte 0 of the output
  }
  CASE(padding_bits_reach_a_select) {
    Duplicate(b, 1.0f, 5);
    Fence();
    CompareScalar(bits, b, 0.0f, CMPMODE::GT, 64);
    Fence();
    Select(a, bits, a, 0.0f, SELMODE::VSEL_TENSOR_SCALAR_MODE, 5 + bad);
    Drain();
    DataCopy(y, a, 8);  // ! undefined: byte 20 of the output
  }
  CASE(select_takes_an_unwritten_lane) {
    bits.SetValue(0, bad ? 0xFD : 0xFF);
    Drain();
    Select(a, bits, a, b, SELMODE::VSEL_TENSOR_TENSOR_MODE, 8);
    Drain();
    DataCopy(y, a, 8);  // ! undefined: byte 4 of the output
  }
  CASE(and_keeps_an_unwritten_bit) {
    Duplicate(As<uint16_t>(c), uint16_t{bad}, 16);
    Fence();
    And(As<uint16_t>(b), As<uint16_t>(b), As<uint16_t>(c), 16);
    Drain();
    b.GetValue(0);  // ! undefined: element 0
  }
  CASE(unfilled_padding) {
    DataCopyPad(b, x, {1, 4, 0, 0, 0}, DataCopyPadExtParams<float>{!bad, 0, 1, 0});
    Drain();
    b.GetValue(1);  // ! undefined: element 1
  }
  CASE(unwritten_workspace) {
    if (!bad) DataCopy(w, a, 8);
    Drain();
    DataCopy(b, w, 8);
    Drain();
    DataCopy(y, b, 8);  // ! undefined: byte 0 of the output
  }
  CASE(unwritten_workspace_in_a_scalar) {
    DataCopy(w, a, 8);
    Drain();
    w.GetValue(7 + bad);  // ! undefined: byte 32 of the workspace
  }
  CASE(atomic_add_to_nothing) {
    if (!bad) DataCopy(w, a, 8);
    Drain();
    SetAtomicAdd<float>();
    DataCopy(w, a, 8);
    SetAtomicNone();
    Drain();
    w.GetValue(0);  // ! undefined: byte 0 of the workspace
  }
  CASE(contents_of_a_reallocated_tensor) {
    for (int pass = 0; pass < 2; ++pass) {
      LocalTensor<float> tile = out.AllocTensor<float>();
      if (pass == 0 || !bad) tile.SetValue(0, 1.0f);
      tile.GetValue(0);  // ! undefined: element 0
      out.FreeTensor(tile);
    }
  }
  CASE(contents_left_by_another_core) {  // 2 cores
    if (core == 0 || !bad) b.SetValue(0, 1.0f);
    b.GetValue(0);  // ! undefined: element 0
  }
  CASE(unzeroed_sync_flags) {  // 2 cores
    Duplicate(b, 0.0f, 16);
    Drain();
    if (core == 0) DataCopy(w, b, bad ? 8 : 16);
    SyncAll();
    SyncAll(Gm<int32_t>(workspace), As<int32_t>(c));  // ! undefined: were not zeroed
  }

  // 9. Order between pipes.
  CASE(compute_before_the_copy_in) {
    DataCopy(b, x, 8);
    if (!bad) Sync<HardEvent::MTE2_V>();
    Abs(c, b, 8);  // ! hazard: being written by DataCopy at op_kernel/faults.cpp
  }
  CASE(copy_out_before_the_compute) {
    Abs(b, a, 8);
    if (!bad) Sync<HardEvent::V_MTE3>();
    DataCopy(y, b, 8);  // ! hazard: no V_MTE3 event
  }
  CASE(copy_in_over_a_source) {
    Abs(b, a, 8);
    if (!bad) Sync<HardEvent::V_MTE2>();
    DataCopy(a, x, 8);  // ! hazard: being read by Abs
  }
  CASE(compute_over_a_copy_out) {
    DataCopy(y, a, 8);
    if (!bad) Sync<HardEvent::MTE3_V>();
    Duplicate(a, 0.0f, 8);  // ! hazard: no MTE3_V event
  }
  CASE(copy_out_before_the_copy_in) {
    DataCopy(b, x, 8);
    bad ? PipeBarrier<PIPE_MTE2>() : Drain();
    DataCopy(y, b, 8);  // ! hazard: no MTE2_MTE3 event
  }
  CASE(event_in_the_wrong_direction) {
    DataCopy(b, x, 8);
    bad ? Sync<HardEvent::V_MTE2>() : Sync<HardEvent::MTE2_V>();
    Abs(c, b, 8);  // ! hazard: no MTE2_V event
  }
  CASE(flag_set_too_early) {
    if (bad) SetFlag<HardEvent::MTE2_V>(3);
    DataCopy(b, x, 8);
    if (!bad) SetFlag<HardEvent::MTE2_V>(3);
    WaitFlag<HardEvent::MTE2_V>(3);
    Abs(c, b, 8);  // ! hazard: no MTE2_V event
  }
  CASE(broken_chain_of_events) {
    DataCopy(b, x, 8);
    if (!bad) Sync<HardEvent::MTE2_V>();
    Sync<HardEvent::V_MTE3>();
    DataCopy(y, b, 8);  // ! hazard: no MTE2_MTE3 event
  }
  CASE(scalar_read_before_the_compute) {
    Abs(b, a, 8);
    if (!bad) Sync<HardEvent::V_S>();
    b.GetValue(0);  // ! hazard: no V_S event
  }
  CASE(compute_before_the_scalar_write) {
    a.SetValue(3, 1.0f);
    if (!bad) Sync<HardEvent::S_V>();
    Abs(b, a, 8);  // ! hazard: no S_V event
  }
  CASE(scalar_write_over_a_copy_out) {
    DataCopy(y, a, 8);
    if (!bad) Sync<HardEvent::MTE3_S>();
    a.SetValue(7, 1.0f);  // ! hazard: no MTE3_S event
  }
  CASE(dependent_vector_calls) {
    Abs(b, a, 8);
    if (!bad) Fence();
    Abs(c, b, 8);  // ! hazard: no PipeBarrier<PIPE_V>
  }
  CASE(vector_calls_on_the_same_lane) {
    uint64_t even[2] = {0x55, 0}, odd[2] = {0xAAu + bad, 0};
    Duplicate(b, 0.0f, even, 1, 1, 8);
    Duplicate(b, 1.0f, odd, 1, 1, 8);  // ! hazard: no PipeBarrier<PIPE_V>
  }
  CASE(local_copy_before_the_compute) {
    Abs(b[24], a, 8);
    DataCopy(c, b, DataCopyParams{2, 1, 1 + bad, 0});  // ! hazard: being written by Abs
  }
  CASE(index_over_vector_work) {
    Abs(b, a, 8);
    bad ? Fence() : Sync<HardEvent::V_S>();
    CreateVecIndex(b, 0.0f, 64);  // ! hazard: no V_S event
  }
  CASE(short_progression_is_scalar) {
    ArithProgression(b, 0.0f, 1.0f, bad ? 8 : 9);
    Fence();
    Abs(c, b, 8);  // ! hazard: no S_V event
  }
  CASE(gather_before_its_table) {
    DataCopy(a[64], x, 8);
    Gather(b, a, ids, 0, 64 + bad);  // ! hazard: src may still be being written
  }
  CASE(overlapping_copies_in) {
    DataCopy(b, x, 16);
    if (!bad) PipeBarrier<PIPE_MTE2>();
    DataCopy(b[8], x, 8);  // ! hazard: no PipeBarrier<PIPE_MTE2>
  }
  CASE(overlapping_copies_out) {
    DataCopy(y[4], a, 8);
    DataCopy(y[bad ? 11 : 12], a, 8);  // ! hazard: no PipeBarrier<PIPE_MTE3>
  }
  CASE(atomic_before_the_clearing) {
    DataCopy(w, a, 8);
    if (!bad) PipeBarrier<PIPE_MTE3>();
    SetAtomicAdd<float>();
    DataCopy(w, a, 8);  // ! hazard: no PipeBarrier<PIPE_MTE3>
    DataCopy(w, a, 8);
    SetAtomicNone();
  }
  CASE(read_back_before_the_copy_out) {
    DataCopy(w, a, 8);
    if (!bad) Sync<HardEvent::MTE3_MTE2>();
    DataCopy(b, w, 8);  // ! hazard: the workspace may still be being written
  }
  CASE(copy_out_over_a_read) {
    DataCopy(b, y, 8);
    if (!bad) Sync<HardEvent::MTE2_MTE3>();
    DataCopy(y, a, 8);  // ! hazard: being read by DataCopy
  }
  CASE(queue_skipped) {
    LocalTensor<float> tile = in.AllocTensor<float>();
    DataCopy(tile, x, 8);
    if (!bad) in.EnQue(tile), in.DeQue<float>();
    Abs(b, tile, 8);  // ! hazard: no MTE2_V event
    in.FreeTensor(tile);
  }
  CASE(buffer_reused_after_reset) {
    DataCopy(y, a, 8);
    if (!bad) Drain();
    pipe.Reset();
    Duplicate(Floats(8), 0.0f, 8);  // ! hazard: no MTE3_V event
  }

  // 10. Events.
  CASE(wait_without_a_set) {
    if (!bad) SetFlag<HardEvent::V_S>(0);
    WaitFlag<HardEvent::V_S>(0);  // ! event: V_S event 0 was not set
  }
  CASE(fetched_twice) {
    const TEventID first = bad ? pipe.FetchEventID(HardEvent::V_S) : pipe.AllocEventID<HardEvent::V_S>();
    const TEventID second = pipe.FetchEventID(HardEvent::V_S);
    SetFlag<HardEvent::V_S>(first);
    SetFlag<HardEvent::V_S>(second);  // ! event: set again
    WaitFlag<HardEvent::V_S>(first);
    WaitFlag<HardEvent::V_S>(second);
  }
  CASE(flag_left_set) {
    SetFlag<HardEvent::MTE3_V>(2);  // ! event: still set at exit
    if (!bad) WaitFlag<HardEvent::MTE3_V>(2);
  }
  CASE(id_of_a_queue) {
    in.FreeTensor(in.AllocTensor<float>());
    const TEventID id = bad ? 0 : pipe.FetchEventID(HardEvent::V_MTE2);
    SetFlag<HardEvent::V_MTE2>(id);  // ! event: belongs to a queue
    WaitFlag<HardEvent::V_MTE2>(id);
  }
  CASE(id_out_of_range) {
    SetFlag<HardEvent::V_S>(bad ? 8 : 5);  // ! parameter: the event ID is 8
    WaitFlag<HardEvent::V_S>(5);
  }
  CASE(reserved_id_6) {
    SetFlag<HardEvent::MTE3_V>(5 + bad);  // ! event: MTE3_V event 6 is reserved
    WaitFlag<HardEvent::MTE3_V>(5 + bad);
  }
  CASE(reserved_id_7) {  // ascend310p
    set_flag(PIPE_V, PIPE_S, bad ? EVENT_ID7 : EVENT_ID0);  // ! event: V_S event 7 is reserved
    wait_flag(PIPE_V, PIPE_S, bad ? EVENT_ID7 : EVENT_ID0);
  }
  CASE(reserved_id_that_the_pipe_did_not_give) {  // ascend950
    for (int i = 0; i < 6; ++i) pipe.AllocEventID<HardEvent::V_S>();
    const TEventID id = pipe.FetchEventID(HardEvent::V_S) + bad;
    SetFlag<HardEvent::V_S>(id);  // ! event: V_S event 7 is reserved
    WaitFlag<HardEvent::V_S>(id);
  }
  CASE(release_without_an_alloc) {
    if (!bad) pipe.AllocEventID<HardEvent::V_S>();
    pipe.ReleaseEventID<HardEvent::V_S>(0);  // ! event: was not allocated
  }

  // 11. Queues.
  CASE(alloc_with_none_free) {
    const LocalTensor<float> first = out.AllocTensor<float>();
    if (!bad) out.FreeTensor(first);
    out.FreeTensor(out.AllocTensor<float>());  // ! queue: none of the queue's 1 buffers is free
  }
  CASE(enque_past_the_depth) {
    in.EnQue(in.AllocTensor<float>());
    if (!bad) in.FreeTensor(in.DeQue<float>());
    in.EnQue(in.AllocTensor<float>());  // ! queue: full at its depth of 1
    in.FreeTensor(in.DeQue<float>());
  }
  CASE(deque_when_empty) {
    if (!bad) in.EnQue(in.AllocTensor<float>());
    in.FreeTensor(in.DeQue<float>());  // ! queue: the queue is empty
  }
  CASE(use_after_free) {
    const LocalTensor<float> first = out.AllocTensor<float>();
    out.FreeTensor(first);
    const LocalTensor<float> second = out.AllocTensor<float>();
    Duplicate(bad ? first : second, 0.0f, 8);  // ! queue: dst was already freed
    out.FreeTensor(second);
  }
  CASE(double_free) {
    const LocalTensor<float> tile = in.AllocTensor<float>();
    for (int i = 0; i <= bad; ++i) in.FreeTensor(tile);  // ! queue: already freed
  }
  CASE(free_to_another_queue) {
    const LocalTensor<float> tile = in.AllocTensor<float>();
    bad ? out.FreeTensor(tile) : in.FreeTensor(tile);  // ! queue: not from this queue
  }
  CASE(free_while_queued) {
    const LocalTensor<float> tile = in.AllocTensor<float>();
    in.EnQue(tile);
    if (!bad) in.DeQue<float>();
    in.FreeTensor(tile);  // ! queue: still in the queue
  }
  CASE(leak) {
    const LocalTensor<float> tile = in.AllocTensor<float>();  // ! queue: never freed
    if (!bad) in.FreeTensor(tile);
  }
  CASE(left_in_the_queue) {
    in.EnQue(in.AllocTensor<float>());  // ! queue: never dequeued
    if (!bad) in.FreeTensor(in.DeQue<float>());
  }
  CASE(queue_without_buffers) {
    TQue<TPosition::VECIN, 1> bare;
    if (!bad) pipe.InitBuffer(bare, 1, 32);
    bare.FreeTensor(bare.AllocTensor<float>());  // ! queue: call InitBuffer first
  }

  // 12. Between cores, and the scalar cache.
  CASE(two_cores_write_one_byte) {  // 3 cores
    DataCopyPad(w[core == 2 && bad ? 2 : 3 * core], a, DataCopyExtParams{1, 12, 0, 0, 0});  // ! cores: byte 8 of the workspace is also written by core 1
  }
  CASE(plain_write_among_atomics) {  // 2 cores
    if (core == 0 || !bad) SetAtomicAdd<float>();
    DataCopy(w, a, 8);  // ! cores: also written by core 0
    SetAtomicNone();
  }
  CASE(atomic_while_another_core_clears) {  // 2 cores
    if (core == 0) DataCopy(w, a, 8);
    if (!bad) SyncAll();
    SetAtomicAdd<float>();
    if (core == 1) DataCopy(w, a, 8);  // ! cores: also written by core 0
    SetAtomicNone();
  }
  CASE(read_of_an_earlier_core) {  // 2 cores
    if (core == 0) DataCopy(w, a, 8);
    if (!bad) SyncAll();
    if (core == 1) DataCopy(b, w, 8);  // ! cores: also written by core 0
  }
  CASE(read_of_a_later_core) {  // 40 cores
    if (core == 39) DataCopy(w, a, 8);  // ! cores: also read by core 0
    if (!bad) SyncAll();
    if (core == 0) DataCopy(b, w, 8);
    Drain();
    if (core == 0 && !bad) ASSERT(b.GetValue(7) == 7);
  }
  CASE(conflict_after_a_sync) {  // 4 cores
    SyncAll();
    DataCopy(w[bad && core == 2 ? 0 : 8 * core], a, 8);  // ! cores: also written by core 0
    SyncAll();
  }
  CASE(scalar_stores_share_a_line) {  // 2 cores
    w.SetValue(core * (bad ? 15 : 16), 1.0f);  // ! cores: writes back all 64 bytes
  }
  CASE(scalar_store_beside_an_earlier_copy) {  // 2 cores
    if (core == 0) DataCopy(w, a, 8);
    if (core == 1) w.SetValue(bad ? 8 : 16, 1.0f);  // ! cores: writes back all 64 bytes
  }
  CASE(scalar_store_beside_a_later_copy) {  // 2 cores
    if (core == 0) w.SetValue(0, 1.0f), Flush(w);
    if (core == 1) DataCopy(w[bad ? 8 : 16], a, 8);  // ! cores: writes back all 64 bytes
  }
  CASE(copy_of_an_unflushed_store) {
    w.SetValue(0, 1.0f);
    if (!bad) Flush(w);
    Drain();
    DataCopy(b, w[8], 8);  // ! cores: still in the cache
  }
  CASE(flush_that_starts_past_a_store) {
    w.SetValue(0, 1.0f);
    w.SetValue(1, 1.0f);
    Flush(w[bad ? 1 : 0]);
    Drain();
    DataCopy(b, w[8], 8);  // ! cores: still in the cache
  }
  CASE(scalar_read_of_a_stale_line) {
    y.GetValue(0);
    DataCopy(y[8], a, 8);
    Drain();
    if (!bad) Flush(y);
    y.GetValue(8);  // ! cores: was written after this core cached it
  }
  CASE(unflushed_store_across_a_sync) {  // 2 cores
    if (core == 0) w.SetValue(0, 1.0f);
    if (!bad) DataCacheCleanAndInvalid<float, CacheLine::ENTIRE_DATA_CACHE>(w);
    SyncAll();
    if (core == 1) w.GetValue(0);  // ! cores: still in the cache of core 0
  }
  CASE(core_skips_a_sync) {  // 3 cores
    if (!bad || core != 1) SyncAll();  // ! cores: exits without reaching
  }
  CASE(first_core_skips_a_sync) {  // 3 cores
    if (!bad || core != 0) SyncAll();  // ! cores: core 0 exits without reaching
  }
  CASE(extra_sync) {  // 3 cores
    for (int i = 0; i <= (bad && core == 2); ++i) SyncAll();  // ! cores: core 0 exits without reaching
  }

  // The same rules, for sorting. `Sorted` leaves four lists of 32 records in b.
  CASE(sort32_on_310p) {  // ascend310p
    if (bad) Sort32(b, a, ids, 1);  // ! unsupported: ascend310p does not have this call
  }
  CASE(merge_on_310p) {  // ascend310p
    if (bad) MrgSort(c, Lists(a), Lengths(1, 1, 1, 1));  // ! unsupported: ascend310p does not have this call
  }
  CASE(sort32_of_integers) {
    if (bad) Sort32(As<int32_t>(b), As<int32_t>(a), ids, 1);  // ! unsupported: for int32_t
    else Sort32(b, a, ids, 1);
  }
  CASE(sort32_past_its_records) {
    Sort32(b, a, ids, bad ? 5 : 4);  // ! ub-access: dst covers bytes 0..1280
  }
  CASE(sort32_off_a_block) {
    Sort32(b, a[bad ? 4 : 8], ids, 1);  // ! ub-access: not aligned to 32 bytes
  }
  CASE(sort32_of_too_many_groups) {
    Sort32(Floats(64 * 256), Floats(32 * 256), As<uint32_t>(Floats(32 * 256)), bad ? 256 : 255);  // ! parameter: 256, outside 1..255
  }
  CASE(sort32_in_place) {
    Sort32(bad ? a : b, a, ids, 1);  // ! overlap: dst and src0 overlap
  }
  CASE(sort32_of_nan) {
    a.SetValue(37, bad ? __builtin_nanf("") : __builtin_huge_valf());
    Drain();
    Sort32(b, a, ids, 2);  // ! parameter: score 37 of src0 is NaN
  }
  CASE(sort32_of_both_zeros) {
    a.SetValue(bad ? 31 : 32, -0.0f);
    Drain();
    Sort32(b, a, ids, 2);  // ! parameter: both 0 and -0
  }
  CASE(sort32_of_a_group_with_an_unwritten_score) {
    Adds(c, a, 0.0f, bad ? 31 : 32);
    Fence();
    Sort32(b, c, ids, 1);
    Drain();
    b.GetValue(1);  // ! undefined: element 1
  }
  CASE(reserved_bytes_of_a_half_record) {
    Sort32(As<half>(b), As<half>(ids), ids, 1);
    Drain();
    As<half>(b).GetValue(bad ? 1 : 0);  // ! undefined: element 1
  }
  CASE(merge_before_the_sort) {
    Sort32(b, a, ids, 4);
    if (!bad) Fence();
    MrgSort(c, Lists(b), Lengths(32, 32, 32, 32));  // ! hazard: src1 may still be being written by Sort32
  }
  CASE(overwrite_a_list_that_is_being_merged) {
    Sorted(b, a, ids);
    Drain();
    MrgSort(c, Lists(b), Lengths(32, 32, 32, 32));
    if (!bad) Sync<HardEvent::V_MTE2>();
    DataCopy(b[192], x, 8);  // ! hazard: being read by MrgSort
  }
  CASE(merge_of_a_list_off_a_record) {
    MrgSortSrcList<float> lists = Sorted(b, a, ids);
    lists.src2 = lists.src2[bad ? 1 : 2];
    MrgSort(c, lists, Lengths(8, 8, 8, 8));  // ! ub-access: src2 starts 260 bytes into its buffer, which is not aligned to 8
  }
  CASE(suspended_merge_without_room_for_all) {
    MrgSort(c[8], Sorted(b, a, ids), Lengths(32, 32, 32, bad ? 32 : 28, true));  // ! ub-access: dst covers bytes 32..1056
  }
  CASE(merge_into_a_list) {
    MrgSort(b[bad ? 0 : 8], Sorted(b, a, ids), Lengths(4, 4, 4, 4));  // ! overlap: dst and src1 overlap
  }
  CASE(merge_of_an_unsorted_list) {
    MrgSort(c, Sorted(b, a, ids), Lengths(bad ? 33 : 32, 1, 1, 1));  // ! parameter: src1 is not sorted: score 32
  }
  CASE(merge_of_a_long_list) {
    const LocalTensor<float> list = Floats(2 * 4096);
    MrgSort(Floats(2 * 4096), {list, list, list, list}, Lengths(bad ? 4096 : 4095, 0, 0, 0));  // ! parameter: 4096, outside 0..4095
  }
  CASE(merge_of_one_list) {
    MrgSort(c, Sorted(b, a, ids), Lengths(8, 8, 0, 0, false, bad ? 1 : 3));  // ! parameter: validBit is 1
  }
  CASE(repeated_merge_of_lists_with_gaps) {
    const uint16_t length = bad ? 8 : 16;
    Sorted(b, a, ids);
    MrgSort(c, {b, b[32], b[64], b[96]}, Lengths(length, length, length, length, false, 15, 2));  // ! parameter: repeats need four lists
  }
  CASE(suspended_merge_of_an_empty_list) {
    MrgSort(c, Sorted(b, a, ids), Lengths(8, 8, 8, 0, true, bad ? 15 : 7));  // ! parameter: is 0, outside 1..4095
  }
  CASE(records_past_a_suspension) {
    MrgSort(c, Sorted(b, a, ids), Lengths(8, 8, 8, 8, true));
    Drain();
    c.GetValue(bad ? 16 : 14);  // ! undefined: element 16
  }
  CASE(counts_of_a_whole_merge) {
    uint16_t taken;
    MrgSort(c, Sorted(b, a, ids), Lengths(8, 8, 8, 8, !bad));
    GetMrgSortResult(taken, taken, taken, taken);  // ! parameter: must follow a MrgSort with ifExhaustedSuspension
  }
  CASE(counts_of_unwritten_lists) {
    uint16_t taken;
    MrgSort(c, bad ? Lists(b) : Sorted(b, a, ids), Lengths(8, 8, 8, 8, true));
    GetMrgSortResult(taken, taken, taken, taken);  // ! undefined: scores that were never written
  }

  // 13. The launch. Its other faults are the host's, and are in test_faults.py.
  CASE(atomic_left_on) {
    SetAtomicAdd<float>();  // ! launch: atomic mode is still on
    if (!bad) SetAtomicNone();
  }
  CASE(counter_mode_left_on) {
    SetMaskCount();  // ! launch: still in counter mode at exit
    SetVectorMask<float, MaskMode::COUNTER>(100);
    Add<float, false>(b, a, a, MASK_PLACEHOLDER, 1, {});
    if (!bad) SetMaskNorm();
  }
  CASE(counter_mode_that_no_count_form_ends) {  // ascend310p
    SetMaskCount();  // ! launch: still in counter mode at exit
    if (!bad) Add(b, a, a, 100);
  }
  CASE(failed_assertion) {
    ASSERT(!bad);  // ! launch: !bad failed
  }
}
