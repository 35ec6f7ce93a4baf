"""A real Slurm of one node, on the loopback interface, with all its files in one folder and no accounting."""

import getpass
import os
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

PATH = os.pathsep.join([os.environ["PATH"], "/usr/sbin"])
IS_INSTALLED = all(shutil.which(name, path=PATH) for name in ("munged", "mungekey", "slurmctld", "slurmd", "sbatch"))

CONF = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmUser={user}
SlurmdUser={user}
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket={folder}/munge.socket,cred_expire=10
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
SlurmctldLogFile={folder}/slurmctld.log
SlurmdLogFile={folder}/slurmd.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
KillWait=2
NodeName={host} NodeAddr=127.0.0.1 CPUs=3
PartitionName=main Nodes=ALL Default=YES MaxTime=600 State=UP
"""


def ask(*command):
    return subprocess.run(command, capture_output=True, text=True, timeout=60).stdout


def _free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def _wait_for(condition, folder):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "".join(log.read_text() for log in folder.glob("*.log"))
        time.sleep(0.2)


@contextmanager
def running(monkeypatch):
    """Within it, Slurm's commands go to this cluster."""
    with TemporaryDirectory() as name, ExitStack() as stop:  # not pytest's folder, whose path is too long for a socket
        (folder := Path(name)).chmod(0o755)
        for part in ("state", "spool"):
            (folder / part).mkdir()
        host = socket.gethostname().partition(".")[0]
        conf = CONF.format(host=host, user=getpass.getuser(), ports=_free_ports(2), folder=folder)
        (folder / "slurm.conf").write_text(conf)
        monkeypatch.setenv("SLURM_CONF", str(folder / "slurm.conf"))
        monkeypatch.setenv("PATH", PATH)

        def start(*command):
            daemon = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            stop.callback(daemon.wait, 30)
            stop.callback(daemon.terminate)

        subprocess.run(["mungekey", "-c", "-k", folder / "key"], check=True)
        files = {"socket": "munge.socket", "key-file": "key", "pid-file": "munge.pid", "log-file": "munge.log"}
        files["seed-file"] = "seed"
        start("munged", "--foreground", "--force", *(f"--{option}={folder / file}" for option, file in files.items()))
        _wait_for((folder / "munge.socket").exists, folder)
        start("slurmctld", "-D")
        start("slurmd", "-D")
        _wait_for(lambda: ask("sinfo", "-h", "-o", "%T").strip() == "idle", folder)
        try:
            yield
        finally:
            ask("scancel", "--partition=main")
            _wait_for(lambda: not ask("squeue", "-h"), folder)
