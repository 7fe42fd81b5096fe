import gzip
import hashlib
import tarfile
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from ratiolearn.datasets.downloads import DataError, Source, data_folder

CONTENT = b"1 2 3\n" * 100
MD5 = hashlib.md5(CONTENT).hexdigest()


@pytest.fixture
def site(tmp_path, monkeypatch):
    """The address of a server on loopback with the content in several wrappings."""
    monkeypatch.setenv("RATIOLEARN_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (served := tmp_path / "served").mkdir()
    (served / "a.txt").write_bytes(CONTENT)
    (served / "a.txt.gz").write_bytes(gzip.compress(CONTENT))
    (served / "page.gz").write_bytes(b"<html>Please sign in</html>")
    with tarfile.open(served / "set.tar.gz", "w:gz") as archive:
        for name in ("set/a.txt", "set/b.txt"):
            archive.add(served / "a.txt", name)
    handler = partial(SimpleHTTPRequestHandler, directory=served)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize(
    ("name", "remote"),
    [("a.txt", "a.txt"), ("a.txt", "a.txt.gz"), ("a.gz", "a.txt.gz"), ("a.txt", "set.tar.gz")],
)
def test_a_file_is_fetched_once(site, name, remote):
    assert Source(f"set/{name}", f"{site}/{remote}", MD5).read() == CONTENT
    assert Source(f"set/{name}", f"{site}/gone", MD5).read() == CONTENT


def test_an_archive_brings_all_its_files(site):
    Source("set/a.txt", f"{site}/set.tar.gz", MD5).read()
    assert (data_folder() / "set" / "b.txt").read_bytes() == CONTENT


@pytest.mark.parametrize(
    ("name", "remote", "cause"),
    [("a.txt", "a.txt", "checksum"), ("a.gz", "page.gz", "damaged"), ("a.txt", "page.gz", "Get ")],
)
def test_a_wrong_download_is_not_kept(site, name, remote, cause):
    source = Source(f"set/{name}", f"{site}/{remote}", "0" * 32)
    with pytest.raises(DataError, match=cause):
        source.read()
    assert not list(source.path.parent.iterdir())


def test_a_failed_download_says_which_file_to_put_where(site):
    source = Source("set/a.txt", f"{site}/gone", MD5)
    with pytest.raises(DataError) as error:
        source.read()
    assert f"Get {source.url} and save it as {source.path}" in str(error.value)


def test_a_file_that_was_changed_is_refused_and_left(site):
    source = Source("set/a.txt", f"{site}/a.txt", MD5)
    source.read()
    source.path.write_bytes(b"mine")
    with pytest.raises(DataError, match=r"checksum.*Delete"):
        source.read()
    assert source.path.read_bytes() == b"mine"
