def test_manual_example_answers(run_example):
    assert "noon" in run_example("transformers' pipeline")["result"]["answer"]
