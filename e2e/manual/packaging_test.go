//go:build interop

package manual

import (
	"os"
	"path/filepath"
	"testing"

	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestVagrantfileIsValid(t *testing.T) {
	t.Parallel()
	lab := OpenDir(t, Sandbox(t), "lab")
	Must(t, os.CopyFS(filepath.Join(lab, "packaging"), os.DirFS(filepath.Join(ModuleRoot, "packaging"))))
	Must(t, os.WriteFile(filepath.Join(lab, "Vagrantfile"), []byte(ReadText(filepath.Join(ModuleRoot, "Vagrantfile"))), 0o644))
	Must(t, os.Symlink(MusterBinary, filepath.Join(lab, "muster")))
	vagrant := Invocation{
		Prefix: []string{"unshare", "--net", "--map-root-user"}, Binary: "vagrant",
		Env: []string{"VAGRANT_CWD=" + lab, "VAGRANT_HOME=" + filepath.Join(lab, "home"), "VAGRANT_CHECKPOINT_DISABLE=1", "CHECKPOINT_DISABLE=1"},
	}
	Must(t, Contains(vagrant.Fails(t, "validate", "--ignore-provider"), "keys/server.key"))
	Invocation{}.OK(t, "keygen", "-out", filepath.Join(lab, "keys"))
	Must(t, Contains(vagrant.OK(t, "validate", "--ignore-provider"), "validated successfully"))
}

func TestSystemdUnitIsValid(t *testing.T) {
	t.Parallel()
	unit := WriteFile(t, "muster.service", ReadText(filepath.Join(ModuleRoot, "packaging", "muster.service")))
	r := Invocation{Binary: "systemd-analyze"}.Run(t, "verify", unit)
	if r.Code != 0 || Contains(r.Stderr, "muster.service") == nil {
		t.Error(r)
	}
}
