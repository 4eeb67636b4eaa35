package lab

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	. "github.com/hangar-project/hangar/test/framework"
)

// VMFiles is where a VM has the files that it was given.
const VMFiles = "/opt/files"

// A VM is Debian under QEMU, with systemd and cgroups of version 2. Through QEMU it reaches the lab's network.
type VM struct {
	dir     string
	sshPort int
	qemu    *exec.Cmd
}

// NewVM makes the disks of one, which is switched off when the test ends.
func NewVM(t testing.TB, files ...string) *VM {
	t.Helper()
	Require(t)
	if _, err := os.Stat(vmImage("disk.raw")); err != nil {
		Missing(t, "the image that `make vm-lab` builds")
	}
	vm := &VM{dir: t.TempDir(), sshPort: FreePort(t)}
	run := func(name string, args ...string) { Run(t, Command(t, name, args...)).OK(t) }
	run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", vm.path("key"))
	run("install", append([]string{"-D", "--target-directory", vm.path("files"), vm.path("key.pub")}, files...)...)
	Check(t, os.Rename(vm.path("files/key.pub"), vm.path("files/authorized_keys")))
	run("mke2fs", "-q", "-t", "ext4", "-L", "files", "-d", vm.path("files"), vm.path("files.raw"), "2G")
	run("cp", "--sparse=always", vmImage("disk.raw"), vm.path("disk.raw"))
	t.Cleanup(func() {
		vm.CutPower()
		if t.Failed() {
			console, _ := os.ReadFile(vm.path("console"))
			t.Log("the console:\n", tail(string(console)))
		}
	})
	return vm
}

func vmImage(name string) string { return filepath.Join(os.Getenv("HANGAR_TEST_PROGRAMS"), "vm", name) }

func (vm *VM) path(name string) string { return filepath.Join(vm.dir, name) }

// Start switches it on, and returns once it takes logins.
func (vm *VM) Start(t testing.TB) {
	t.Helper()
	// The kernel has the driver for NVMe built in, and so needs no initrd.
	vm.qemu = exec.CommandContext(context.Background(), "qemu-system-x86_64",
		"-accel", cmp.Or(os.Getenv("HANGAR_TEST_ACCEL"), "tcg"), "-cpu", "Westmere", "-smp", "2", "-m", "3G", "-nodefaults", "-display", "none",
		"-serial", "file:"+vm.path("console"), "-device", "virtio-rng-pci", "-kernel", vmImage("vmlinuz"),
		"-append", "root=/dev/nvme0n1 rw rootwait console=ttyS0 quiet mitigations=off systemd.default_timeout_start_sec=900",
		"-drive", "if=none,id=root,format=raw,file="+vm.path("disk.raw"), "-device", "nvme,drive=root,serial=root",
		"-drive", "if=virtio,format=raw,readonly=on,file="+vm.path("files.raw"),
		"-nic", fmt.Sprintf("user,model=virtio-net-pci,hostfwd=tcp:127.0.0.1:%d-:22", vm.sshPort))
	vm.qemu.Stderr = os.Stderr
	Check(t, vm.qemu.Start())
	vm.Await(t, "root", "true", "")
}

// CutPower ends it with no warning.
func (vm *VM) CutPower() {
	if vm.qemu != nil {
		_ = vm.qemu.Process.Kill()
		_ = vm.qemu.Wait()
		vm.qemu = nil
	}
}

func (vm *VM) ssh(ctx context.Context, args ...string) *exec.Cmd {
	return exec.CommandContext(ctx, "ssh", append([]string{
		"-F", "none", "-i", vm.path("key"), "-p", strconv.Itoa(vm.sshPort), "-o", "StrictHostKeyChecking=no",
		"-o", "UserKnownHostsFile=/dev/null", "-o", "LogLevel=ERROR", "-o", "BatchMode=yes", "-o", "ConnectTimeout=30",
	}, args...)...)
}

// Run runs a script as root or dev, with VMFiles on its PATH.
func (vm *VM) Run(t testing.TB, user, script, stdin string) Result {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Minute)
	defer cancel()
	cmd := vm.ssh(ctx, "-o", "ServerAliveInterval=30", user+"@127.0.0.1", "set -e; PATH="+VMFiles+":$PATH; "+script)
	cmd.Stdin = strings.NewReader(stdin)
	return Run(t, cmd)
}

// Forward leads an address on its loopback to the same one of the lab's, until the test ends.
func (vm *VM) Forward(t testing.TB, addresses ...netip.AddrPort) {
	var args []string
	for _, address := range addresses {
		args = append(args, "-R", address.String()+":"+address.String())
	}
	cmd := vm.ssh(t.Context(), append(args, "-N", "root@127.0.0.1")...)
	Check(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
}

// Await runs a script until it succeeds with some words in its output.
func (vm *VM) Await(t testing.TB, user, script, words string) {
	t.Helper()
	Slowly(t, func() error {
		if r := vm.Run(t, user, script, ""); r.Code != 0 || !strings.Contains(r.Stdout, words) {
			return fmt.Errorf("want %q of %s: %s%s", words, script, r.Stdout, r.Stderr)
		}
		return nil
	})
}

// Slowly is Eventually for an emulated machine, which is some twenty times slower than a real one.
func Slowly(t testing.TB, try func() error) {
	t.Helper()
	deadline := time.Now().Add(12 * time.Minute)
	for err := try(); err != nil; err = try() {
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
		time.Sleep(5 * time.Second)
	}
}
