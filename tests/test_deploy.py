"""What every deployment promises: mutual TLS, no HTTP beyond loopback, and no root."""

import runpy
import shlex
import shutil
import ssl
import subprocess
from contextlib import suppress
from pathlib import Path

import click
import dask
import pytest
import yaml
from distributed import Security
from distributed.cli import dask_scheduler, dask_worker

DEPLOY = Path(__file__).parents[1] / "deploy"
COMMANDS = {"scheduler": dask_scheduler.main, "worker": dask_worker.main}


def load(path):
    return yaml.safe_load((DEPLOY / path).read_text())


def make_certs(folder):
    if not shutil.which("openssl"):
        pytest.skip("needs openssl")
    command = [DEPLOY / "make-certs.sh", folder]
    return subprocess.run(command, capture_output=True, text=True, umask=0)


@pytest.fixture
def certs(tmp_path):
    folder = tmp_path / "it's #1: certs"
    make_certs(folder).check_returncode()
    return folder


def configured(path):
    return dask.config.set(dask.config.merge(dask.config.config, load(path)))


def contexts(certs, role="worker"):
    """The TLS settings with which Dask would connect and listen."""
    with configured(certs / "dask.yaml"):
        security = Security()
    assert security.require_encryption
    both = security.get_connection_args(role), security.get_listen_args(role)
    return [arguments["ssl_context"] for arguments in both]


def handshake(client, server):
    """Connect in memory, as strictly as Python 3.13 does. Return the certificates exchanged."""
    client.verify_flags |= ssl.VERIFY_X509_STRICT
    server.verify_flags |= ssl.VERIFY_X509_STRICT
    up, down = ssl.MemoryBIO(), ssl.MemoryBIO()
    ends = client.wrap_bio(down, up), server.wrap_bio(up, down, server_side=True)
    for end in ends * 3:
        with suppress(ssl.SSLWantReadError):
            end.do_handshake()
    return [end.getpeercert() for end in ends]


@pytest.mark.parametrize("role", ["client", "scheduler", "worker"])
def test_both_ends_verify_each_other(certs, role):
    assert all(handshake(*contexts(certs, role)))


def test_a_client_with_no_certificate_or_another_clusters_is_refused(certs, tmp_path):
    _, server = contexts(certs)
    stranger = ssl.create_default_context(cafile=certs / "ca.crt")
    stranger.check_hostname = False
    with pytest.raises(ssl.SSLError, match="did not return a certificate"):
        handshake(stranger, server)

    make_certs(tmp_path / "other")
    stranger.load_cert_chain(tmp_path / "other/tls.crt", tmp_path / "other/tls.key")
    with pytest.raises(ssl.SSLCertVerificationError):
        handshake(stranger, server)


def test_the_key_is_private_and_the_authority_keeps_none(certs):
    keys = [path for path in certs.iterdir() if "PRIVATE KEY" in path.read_text()]
    assert keys == [certs / "tls.key"]
    assert all(path.stat().st_mode & 0o077 == 0 for path in [certs, *keys])
    assert (certs / ".gitignore").read_text() == "*\n"


def test_certificates_are_never_overwritten(certs):
    before = {path: path.read_bytes() for path in certs.iterdir()}
    again = make_certs(certs)
    assert (again.returncode, again.stdout) == (2, "")
    assert {path: path.read_bytes() for path in certs.iterdir()} == before


def test_the_printed_line_points_a_shell_at_the_configuration(tmp_path):
    folder = tmp_path / "it's $HOME"
    script = make_certs(folder).stdout + "printenv DASK_CONFIG"
    assert subprocess.check_output(["sh", "-c", script], text=True) == f"{folder}/dask.yaml\n"


def test_the_image_requires_the_same_certificates_at_a_fixed_place(tmp_path):
    make_certs(tmp_path / "certs")
    moved = (tmp_path / "certs/dask.yaml").read_text().replace(str(tmp_path), "")
    assert load("container.yaml") == yaml.safe_load(moved)
    assert "COPY deploy/container.yaml /etc/dask/" in (DEPLOY / "Dockerfile").read_text()


def test_nothing_runs_as_root():
    lines = (DEPLOY / "Dockerfile").read_text().splitlines()
    assert [line for line in lines if line.startswith("USER")] == ["USER 1000:1000"]
    for role in COMMANDS:
        pod = load("kubernetes/cluster.yaml")["spec"][role]["spec"]
        assert pod["securityContext"]["runAsNonRoot"]


def container_commands(role):
    service = load("compose.yaml")["services"][role]
    (container,) = load("kubernetes/cluster.yaml")["spec"][role]["spec"]["containers"]
    return [shlex.split(service["command"].replace("${LSSS_THREADS:-2}", "2")), container["args"]]


def parsed(role, arguments):
    """The options as Dask's own command line understands them."""
    return COMMANDS[role].make_context(role, list(arguments)).params


@pytest.mark.parametrize("role", COMMANDS)
def test_containers_serve_http_on_loopback_only(role):
    for command in container_commands(role):
        assert command[:2] == ["dask", role]
        assert parsed(role, command[2:])["dashboard_address"].startswith("127.0.0.1:")


def test_the_only_published_port_is_the_schedulers_tls_port():
    for command in container_commands("scheduler"):
        assert parsed("scheduler", command[2:])["host"] == "tls://0.0.0.0:8786"
    services = load("compose.yaml")["services"].values()
    assert [port for one in services for port in one.get("ports", [])] == ["127.0.0.1:8786:8786"]
    service = load("kubernetes/cluster.yaml")["spec"]["scheduler"]["service"]
    assert (service["type"], [port["port"] for port in service["ports"]]) == ("ClusterIP", [8786])


def test_kubernetes_workers_override_the_operators_unencrypted_address():
    cluster = load("kubernetes/cluster.yaml")
    (container,) = cluster["spec"]["worker"]["spec"]["containers"]
    address = f"tls://{cluster['metadata']['name']}-scheduler:8786"
    assert {"name": "DASK_SCHEDULER_ADDRESS", "value": address} in container["env"]


@pytest.fixture
def slurm_options():
    return runpy.run_path(str(DEPLOY / "slurm.py"))["secure_options"]


def test_slurm_refuses_to_start_without_tls(slurm_options):
    with pytest.raises(click.UsageError, match="make-certs"):
        slurm_options("scheduler.json")


def test_slurm_keeps_the_sites_settings_but_not_its_open_ports(slurm_options, certs):
    site = {
        "job-script-prologue": ["module load python"],
        "worker-extra-args": ["--dashboard-address", ":8788"],
        "scheduler-options": {"port": 9000, "dashboard_address": ":8787"},
    }
    with configured(certs / "dask.yaml"), dask.config.set({"jobqueue.slurm": site}):
        options = slurm_options("scheduler.json")
    scheduler, worker = options["scheduler_options"], parsed("worker", options["worker_extra_args"])
    assert (options["job_script_prologue"][0], scheduler["port"]) == ("module load python", 9000)
    assert options["protocol"] == "tls://"
    for server in scheduler, worker:
        assert (server["dashboard"], server["dashboard_address"]) == (False, "127.0.0.1:0")
