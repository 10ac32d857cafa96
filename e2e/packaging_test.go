//go:build interop

package e2e

import (
	"os"
	"path/filepath"
	"testing"
)

func TestVagrantfileIsValid(t *testing.T) {
	t.Parallel()
	lab := openDir(t, sandbox(t), "lab")
	must(t, os.CopyFS(filepath.Join(lab, "packaging"), os.DirFS(filepath.Join(moduleRoot, "packaging"))))
	must(t, os.WriteFile(filepath.Join(lab, "Vagrantfile"), []byte(readText(filepath.Join(moduleRoot, "Vagrantfile"))), 0o644))
	must(t, os.Symlink(musterBinary, filepath.Join(lab, "muster")))
	vagrant := invocation{
		Prefix: []string{"unshare", "--net", "--map-root-user"}, Binary: "vagrant",
		Env: []string{"VAGRANT_CWD=" + lab, "VAGRANT_HOME=" + filepath.Join(lab, "home"), "VAGRANT_CHECKPOINT_DISABLE=1", "CHECKPOINT_DISABLE=1"},
	}
	must(t, contains(vagrant.fails(t, "validate", "--ignore-provider"), "keys/server.key"))
	invocation{}.ok(t, "keygen", "-out", filepath.Join(lab, "keys"))
	must(t, contains(vagrant.ok(t, "validate", "--ignore-provider"), "validated successfully"))
}

func TestSystemdUnitIsValid(t *testing.T) {
	t.Parallel()
	unit := writeFile(t, "muster.service", readText(filepath.Join(moduleRoot, "packaging", "muster.service")))
	r := invocation{Binary: "systemd-analyze"}.run(t, "verify", unit)
	if r.Code != 0 || contains(r.Stderr, "muster.service") == nil {
		t.Error(r)
	}
}
