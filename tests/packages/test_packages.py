"""The installed packages, used from outside the source tree. SEXTANT_PREFIX names the C and C++ one."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from importlib.metadata import metadata
from pathlib import Path

import pytest

import sextant

REPOSITORY = Path(__file__).resolve().parents[2]
PREFIX = Path(os.environ["SEXTANT_PREFIX"])
WHEEL = Path(sextant.__file__).parent
ANSWER = "Bread needs an hour to rise."
PAGES = ["README.md", "docs/c-and-cpp.md", "docs/chat.md", "docs/python.md"]


@pytest.fixture(autouse=True)
def outside_the_source_tree(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PKG_CONFIG_PATH", str(PREFIX / "lib/pkgconfig"))


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def compile_with_pkg_config(source, *flags):
    """By default in the oldest standards that the headers serve."""
    compiler = ["gcc", "-std=c99", "-pedantic"] if source.suffix == ".c" else ["g++", "-std=c++20"]
    libraries = shlex.split(run("pkg-config", "--cflags", "--libs", "sextant"))
    run(*compiler, "-Wall", "-Werror", "-Wno-unused", *flags, source, *libraries, "-o", "program")
    return "./program"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (REPOSITORY / page).read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(("language", "toolchain"), [("c", False), ("cpp", False), ("cpp", True)])
def test_an_example_builds_with_find_package(language, toolchain):
    shutil.copytree(REPOSITORY / "examples" / language, "source")
    chosen = ["--toolchain", REPOSITORY / "cmake/toolchain.cmake"] if toolchain else []
    run("cmake", "-S", "source", "-B", "build", f"-DCMAKE_PREFIX_PATH={PREFIX}", *chosen)
    run("cmake", "--build", "build")
    assert run("build/search").startswith(ANSWER)


def test_the_c_example_builds_with_pkg_config():
    assert run(compile_with_pkg_config(REPOSITORY / "examples/c/search.c", "-std=c23")).startswith(ANSWER)


def test_the_python_example():
    assert run(sys.executable, REPOSITORY / "examples/python/search.py").startswith(ANSWER)


def test_a_host_keeps_its_threads_and_shares_schemes_and_exceptions():
    assert run(compile_with_pkg_config(Path(__file__).with_name("host.cpp"), "-fopenmp")) == "500 6 3 1\n"


@pytest.mark.parametrize("root", [PREFIX, WHEEL], ids=["prefix", "wheel"])
def test_a_package_needs_only_itself_and_the_c_library(root):
    system = re.findall(r"\tlib(?:c|m|dl|rt|pthread|resolv|gcc_s)\.so.* => (.*)", run("/sbin/ldconfig", "-p"))
    for binary in [root / "bin/sextant", *root.rglob("*.so*")]:
        for library in re.findall(r"=> (.*) \(|=> (not found)", run("ldd", binary)):
            assert library[0] in system or Path(library[0]).resolve().is_relative_to(root.resolve() / "lib"), binary


@pytest.mark.parametrize("root", [PREFIX, WHEEL], ids=["prefix", "wheel"])
def test_a_package_has_the_labs_models_and_the_licences_that_the_docs_list(root):
    assert (root / "share/sextant/explore/index.html").is_file()
    assert list((root / "share/sextant/trained").rglob("*.safetensors"))
    folders = list((root / "share/sextant/licenses").iterdir())
    expected = {"sextant", "onednn", "libcurl", "libstdcxx", "cli11", "cpp-httplib", "libzlib", "zstd"}
    assert expected <= {folder.name for folder in folders}
    for folder in folders:
        assert {file.name for file in folder.iterdir()} - {"PACKAGE"}, folder
        assert folder.name in (REPOSITORY / "docs/install.md").read_text()


@pytest.mark.parametrize("root", [PREFIX, WHEEL], ids=["prefix", "wheel"])
def test_a_package_has_the_full_texts_of_its_licences(root):
    gpl = "Version 3, 29 June 2007"
    for package, words in {"pcre2": "Redistribution and use", "libstdcxx": gpl, "libgomp": gpl, "libgcc": gpl}.items():
        assert any(words in file.read_text() for file in (root / "share/sextant/licenses" / package).iterdir()), package


def test_the_wheels_licence_covers_its_libraries():
    stated = metadata("sextant-engine")["License-Expression"]
    for record in (WHEEL / "share/sextant/licenses").glob("*/PACKAGE"):
        assert any(choice in stated for choice in record.read_text().strip().split(": ")[1].split(" OR ")), record


@pytest.mark.parametrize("root", [PREFIX, WHEEL], ids=["prefix", "wheel"])
def test_no_bundled_library_reads_from_where_it_was_built(root):
    environment = run(REPOSITORY / "tools/scripts/environment", REPOSITORY / "environment.yml").strip()
    assert b"/nonexistent/" in next((root / "lib/sextant").glob("libcrypto*")).read_bytes()
    for library in (root / "lib/sextant").iterdir():
        assert environment.encode() not in library.read_bytes(), library


def test_the_wheel_has_the_manylinux_tag_that_auditwheel_finds():
    wheel = Path(os.environ["SEXTANT_WHEEL"])
    verdict = " ".join(run(sys.executable, "-m", "auditwheel", "show", wheel).split())
    tag = re.search(r'platform tag: "(manylinux_2_(\d+)_\w+)"', verdict)
    assert tag, verdict
    assert wheel.name.endswith(f"-{tag[1]}.whl")
    assert int(tag[2]) <= 34  # as the docs promise
    assert wheel.stat().st_size < 40e6


def test_the_packages_run_and_throw_beside_an_older_libgcc(monkeypatch):
    old = run(REPOSITORY / "tools/scripts/environment", Path(__file__).with_name("old-libgcc.yml")).strip()
    assert b"GCC_12" not in Path(old, "lib/libgcc_s.so.1").read_bytes()
    monkeypatch.setenv("LD_PRELOAD", f"{old}/lib/libgcc_s.so.1")
    script = "import pytest; from sextant import Model; Model('random:').encode('a')\n"
    script += "with pytest.raises(ValueError): Model('random:a')"
    run(sys.executable, "-c", script)
    for root in PREFIX, WHEEL:
        run(root / "bin/sextant", "inspect", "-m", "random:")
        assert subprocess.run([root / "bin/sextant", "inspect", "-m", "random:a"], capture_output=True).returncode == 2


def test_a_package_downloads_with_the_systems_certificates(monkeypatch, tmp_path):
    for name in "SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE":
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    Path("text").write_text("hello\n")
    assert run(WHEEL / "bin/sextant", "tokenize", "text").split() == ["101", "7592", "102"]
    assert list(tmp_path.rglob("tokenizer.json"))


@pytest.mark.parametrize("root", [PREFIX, WHEEL], ids=["prefix", "wheel"])
def test_only_the_modules_link_onednn_and_curl(root):
    heavy = re.compile(r"lib(dnnl|curl|crypto)\b")
    for binary in [root / "bin/sextant", *root.glob("_core*.so"), *root.glob("lib/libsextant*")]:
        assert not heavy.search(run("ldd", binary)), binary
    for module, libraries in {"onednn": {"dnnl"}, "http": {"curl", "crypto"}}.items():
        assert set(heavy.findall(run("ldd", root / f"lib/sextant-{module}.so"))) == libraries
        run(sys.executable, "-c", f"import ctypes; ctypes.CDLL('{root}/lib/sextant-{module}.so').sextant_{module}")


def test_a_missing_module_is_named_and_is_not_taken_from_the_current_folder(monkeypatch, tmp_path):
    shutil.copytree(PREFIX, "broken", symlinks=True, ignore=shutil.ignore_patterns("sextant-*.so", "libdnnl*", "share"))
    shutil.copy(PREFIX / "lib/sextant-http.so", ".")
    Path("text").write_text("hello\n")
    assert run("broken/bin/sextant", "embed", "text", "-m", "random:")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "empty"))
    done = subprocess.run(["broken/bin/sextant", "tokenize", "text"], capture_output=True, text=True)
    assert done.returncode == 1
    assert re.search(r"cannot download.*/broken/.*sextant-http\.so", done.stderr)


def test_the_library_exports_only_what_the_headers_declare():
    headers = "".join(header.read_text() for header in (PREFIX / "include/sextant").iterdir())
    symbols = run("nm", "--dynamic", "--defined-only", "--demangle", "-j", PREFIX / "lib/libsextant.so").splitlines()
    assert "sextant_embed" in symbols
    for symbol in symbols:
        name = re.match(r"(?:[\w ]+ for )?(?:sextant::(\w+)|(sextant_\w+))", symbol)
        assert name, symbol
        assert re.search(rf"SEXTANT_API .*\b{name[1]}\b" if name[1] else rf"\b{name[2]}\(", headers), symbol


def test_pythons_public_names_are_all_documented():
    listed = set(re.findall(r"\w+", (REPOSITORY / "docs/python.md").read_text()))
    methods = [name for name in dir(sextant.Model) if not name.startswith("_")]
    assert {*sextant.__all__, *methods} - listed == set()


@pytest.mark.parametrize("page", PAGES)
def test_the_snippets_of_a_page_run(page):
    """A page's Python blocks are one script. Each C or C++ block is a program, or the includes and the body of one."""
    programs = [(language, block) for language in ("c", "cpp") for block in blocks(page, language)]
    script = "\n".join(blocks(page, "python"))
    assert programs or script
    for language, block in programs:
        if "int main(" not in block:
            includes = "".join(re.findall(r"^#include.*\n", block, re.MULTILINE))
            block = f"{includes}int main() {{\n{re.sub(r'(?m)^#include.*', '', block)}}}\n"
        source = Path(f"snippet.{language}")
        source.write_text(block)
        run(compile_with_pkg_config(source))
    Path("snippets.py").write_text(script)
    run(sys.executable, "snippets.py")
