"""Sharing a process: importing, the GIL and Ctrl-C."""

import pytest

from support import run_python


def test_importing_starts_neither_cuda_nor_a_thread():
    script = """
        import os, sys, numpy
        threads = len(os.listdir("/proc/self/task"))
        import matfuse
        assert len(os.listdir("/proc/self/task")) == threads
        assert not {"cupy", "torch", "jax"} & sys.modules.keys()
        print(open("/proc/self/maps").read())
    """
    loaded = run_python(script)
    assert not any(name in loaded for name in ("libcuda", "libnvrtc", "libcublas"))


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_ctrl_c_ends_a_long_loop(device):
    # The timer's thread can run only if the call has released the GIL.
    script = f"""
        import os, signal, threading, numpy as np, matfuse as mf
        signal.signal(signal.SIGINT, signal.default_int_handler)
        step = lambda x: mf.roll(x, 1) + 1
        spin = mf.fuse(lambda x, n: mf.iterate(n, step, x), device="{device}")
        x = np.zeros(1 << 20, np.float32)
        spin(x, 2)
        try:
            threading.Timer(1, os.kill, (os.getpid(), signal.SIGINT)).start()
            spin(x, 10**12)
        except KeyboardInterrupt:
            print(spin(x, 3).max())
    """
    assert run_python(script).strip() == "3.0"


def test_ctrl_c_ends_the_planning_of_a_long_trace():
    """The signal comes once the core is planning."""
    script = """
        import os, signal, sys, threading, time, numpy as np, matfuse as mf
        from matfuse._values import operations, recording
        signal.signal(signal.SIGINT, signal.default_int_handler)
        recording.PIECE = operations.LONGEST_PIECE = 10**9

        @mf.fuse(whole=True)
        def shift(x):
            for step in [0.5] * 8000:
                x[1:] = x[:-1] * step

        def interrupt(main):
            while sys._current_frames()[main].f_code.co_qualname != "Programs.find":
                time.sleep(0.01)
            time.sleep(0.05)
            os.kill(os.getpid(), signal.SIGINT)

        threading.Thread(target=interrupt, args=[threading.get_ident()]).start()
        x = np.ones(4)
        try:
            shift(x)
        except KeyboardInterrupt:
            print(len(shift._programs._planned), mf.sum(x))
    """
    assert run_python(script).split() == ["0", "4.0"]


BUSY = {
    "short calls": "while True: mf.add(x[0], 1)",
    "runs": "f = mf.fuse(lambda x: x * time.time())\nwhile True: f(x[0])",
    "products": "while True: mf.matmul(x, x)",
    "planning": "for n in itertools.count(1): mf.sum(np.ones(n))",
    "a loop's body": "mf.iterate(9, lambda x: [x + 1 for _ in itertools.count() if 0], x)",
    "an endless loop": "mf.iterate(10**12, lambda x: mf.roll(x, 1) + 1, x)",
}


@pytest.mark.parametrize("work", BUSY)
def test_python_exits_while_daemon_threads_are_in_calls(work):
    script = f"""
        import itertools, threading, time, numpy as np, matfuse as mf
        x = np.ones((300, 300))
        for _ in range(2):
            threading.Thread(target=exec, args=({BUSY[work]!r}, globals()), daemon=True).start()
        time.sleep(0.5)
        print("done")
    """
    assert run_python(script).strip() == "done"
