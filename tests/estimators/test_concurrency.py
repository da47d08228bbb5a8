import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import psutil
import pytest
from sklearn.base import clone

from ggspatial import GGBoostClassifier, _kernel, datasets
from ggspatial._threads import ThreadPool
from ggspatial.forest.codes import holds


def run(script, **environment):
    return subprocess.run(
        [sys.executable, "-c", script],
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )


def test_threads_never_change_a_result(quick, committee, sales):
    # So many rows are shared among threads, and differentiated in chunks.
    large = datasets.make_sales(140_000, n_numeric=12, random_state=0)
    for model, X, y in [
        (quick([], n_estimators=5), large.X, large.y),
        (quick([], n_estimators=3, kind=GGBoostClassifier), large.X, large.y > 13),
        (clone(committee), sales.X, sales.frame.price),
    ]:
        one, three = (
            model.set_params(n_jobs=n).fit(X, y).predict_raw(X) for n in (1, 3)
        )
        np.testing.assert_array_equal(one, three)


def test_the_size_of_a_batch_never_changes_a_result(quick, committee, sales):
    X = sales.X.assign(age=sales.X.age.mask(sales.X.index % 3 == 0))
    three_classes = quick(kind=GGBoostClassifier, max_bins=400).fit(
        X, np.digitize(sales.y, [12.8, 13.2])
    )
    for model in (committee, three_classes, quick(gamma=1e9).fit(X, sales.y)):
        whole = model.predict_raw(X)
        for n_rows in (1, 5, 100):
            np.testing.assert_array_equal(model.predict_raw(X[:n_rows]), whole[:n_rows])


def test_pickle_threads_and_worker_processes(committee, sales):
    expected = committee.predict(sales.X)
    with ThreadPoolExecutor(2) as threads:
        results = list(
            threads.map(pickle.loads(pickle.dumps(committee)).predict, [sales.X] * 4)
        )
    # The worker gets read-only arrays.
    results += joblib.Parallel(2, max_nbytes=1000)(
        [joblib.delayed(committee.predict)(sales.X)]
    )
    np.testing.assert_array_equal(results, [expected] * 5)


def test_helper_threads_outlive_a_call():
    """A fork while one of them is ending can crash the child; `_threads.py` says
    how.
    """
    together = threading.Barrier(3)

    def meet(_):
        together.wait()
        return threading.current_thread()

    threads = set(ThreadPool(3).map(meet, range(3)))
    assert len(threads) == 3
    assert all(thread.is_alive() for thread in threads)


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_can_fit(committee, sales):
    expected = committee.predict(sales.X)

    def child():
        np.testing.assert_array_equal(
            clone(committee).fit(sales.X, sales.frame.price).predict(sales.X), expected
        )

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    used = None
    # A slow child is given as long as it needs; one that has hung uses no more
    # processor time.
    while process.is_alive() and used != (
        used := psutil.Process(process.pid).cpu_times()
    ):
        process.join(30)
    process.kill()
    assert process.exitcode == 0


def test_kernels_work_with_no_cache_folder_and_say_that_they_compile():
    done = run(
        "import numba.core.caching as caching, numpy\n"
        # This is what numba finds when nothing is writable.
        "caching.CacheImpl._locator_classes.clear()\n"
        "from ggspatial.boosting.binning import digitize\n"
        "print(digitize(numpy.array([0., 2.]), numpy.array([1.])))"
    )
    assert done.stdout == "[1 2]\n" and "compiling" in done.stderr


def test_a_later_process_compiles_nothing_and_imports_stay_light(committee):
    done = run(
        "import sys, ggspatial.cli\n"
        "ggspatial.cli.main(['--help'])\n"
        "from ggspatial import GGBoostRegressor\n"
        "GGBoostRegressor().fit([[0], [1]], [0, 1])\n"
        "assert not {'libpysal', 'matplotlib'} & set(sys.modules)"
    )
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGINT")
def test_ctrl_c_stops_every_member(committee):
    script = (
        "import signal, threading, numpy\n"
        "from ggspatial import GGBoostRegressor\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "X = numpy.random.default_rng(0).random((2000, 3))\n"
        "try: GGBoostRegressor(n_estimators=10**8, early_stopping=False, n_jobs=2, "
        "verbose=True).fit(X, X[:, 0])\n"
        "except KeyboardInterrupt: [t.join() for t in threading.enumerate() if "
        "'worker' in t.name]; print('stopped')"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        try:
            # The bar has moved, so members are running.
            assert b"Fitting" in process.stderr.read(400)
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=60)[0] == b"stopped\n"
        finally:
            process.kill()


def test_an_inner_kernel_called_from_python_raises():
    with pytest.raises(TypeError, match="only another kernel"):
        holds(np.zeros(1, np.uint8), 0)


def test_numbas_private_options_still_switch_off_reference_counting():
    """If this fails, numba has moved what `_kernel.py` relies on."""
    with pytest.raises(Exception, match="NRT required but not enabled"):
        _kernel.kernel(lambda n: np.zeros(n))(3)
    assert _kernel.allocating_kernel(lambda n: np.zeros(n))(3).tolist() == [0, 0, 0]
