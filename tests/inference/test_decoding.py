import torch
from hypothesis import given
from hypothesis import strategies as st

from reader.inference.decoding import decode_spans


@given(seed=st.integers(0, 10**6), length=st.integers(1, 50))
def test_span_search_equals_brute_force(seed, length):
    generator = torch.Generator().manual_seed(seed)
    logits, flags = (
        torch.randn(1, 2, length, generator=generator),
        torch.rand(1, length, 3, generator=generator) < 0.7,
    )
    allowed = [
        (float(logits[0, 0, start] + logits[0, 1, end]), start, end)
        for start in range(length)
        for end in range(start, min(start + 30, length))
        if flags[0, start, 1] and flags[0, end, 2]
    ]
    spans = decode_spans(logits, flags, 3, max_tokens=30)
    if allowed:
        assert (float(spans.logits[0, 0]), spans.starts[0, 0], spans.ends[0, 0]) == max(allowed)
    else:
        assert not spans.logits.isfinite().any()


def test_start_first_search_fixes_the_start_before_the_end():
    logits, flags = torch.zeros(1, 2, 40), torch.ones(1, 40, 3, dtype=torch.bool)
    logits[0, 0, [2, 17]], logits[0, 1, [16, 17]] = torch.tensor([5.0, 4.0]), torch.tensor([1.0, 9.0])
    paper, joint = (
        decode_spans(logits, flags, 1, max_tokens=15, start_first=True),
        decode_spans(logits, flags, 1, max_tokens=30),
    )
    assert (paper.starts.item(), paper.ends.item()) == (2, 16)
    assert (joint.starts.item(), joint.ends.item()) == (2, 17)
