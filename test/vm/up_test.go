package vm

import (
	"path/filepath"
	"testing"

	"github.com/hangar-project/hangar/internal/release"
	. "github.com/hangar-project/hangar/test/framework"
	"github.com/hangar-project/hangar/test/lab"
)

func TestHangarComesBackByItself(t *testing.T) {
	lab.Require(t)
	files := []string{suite.New(t).Binary, Program(t, "kubectl")}
	for _, name := range release.ControlPlanePrograms() {
		files = append(files, filepath.Join(KubernetesDir(t, Kubernetes), name))
	}
	vm := lab.NewVM(t, lab.DebianDisk, files...)
	vm.Start(t)
	// systemd would read these characters as its own.
	const inHome = `export HANGAR_HOME="$HOME/100% of \$a \"home\""; `
	defer func() {
		if t.Failed() {
			t.Log(vm.Run(t, "root", "journalctl -n40 _UID=1000", ""), vm.Run(t, "dev", inHome+"hangar logs --system kube-apiserver | tail", ""))
		}
	}()
	// The image has no polkit, which would let the user do this.
	vm.Run(t, "root", "loginctl enable-linger dev", "").OK(t)
	// Emulation has room for only the management side, whose first start can take longer than Hangar allows it.
	vm.Await(t, "dev", inHome+`eval "$(hangar up --at-boot)"; kubectl create configmap kept; ln -sf "$KUBECONFIG" config`, "created")
	vm.Run(t, "root", "sync", "").OK(t)

	vm.CutPower()
	vm.Start(t)
	// Root asks, so that no login starts the user's units.
	vm.Await(t, "root", "kubectl --kubeconfig ~dev/config get configmaps", "kept")
	vm.Await(t, "dev", "systemctl --user is-active 'hangar-*' | grep -x active", "")
	vm.Run(t, "dev", inHome+`hangar down --purge; test -z "$(find .config/systemd -name 'hangar-*')"`, "").OK(t)
	vm.Await(t, "dev", "! systemctl --user list-units --all 'hangar-*' | grep -w 'running\\|auto-restart'", "")
}
