from engine import run


def test_engine(dmabench_case):
    dmabench_case.check(run)
