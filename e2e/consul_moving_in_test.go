package e2e

import (
	"cmp"
	"os"
	"path/filepath"
	"testing"
)

func TestConsulsFilesLoadAsTheyAre(t *testing.T) {
	t.Parallel()
	a := newAgent(t)
	files, err := filepath.Abs("testdata/consul.d")
	must(t, err)
	valid := a.try("validate", files)
	must(t, cmp.Or(equal(valid.Code, 0), contains(valid.Stderr, "setting addresses has no effect", "setting telemetry has no effect")))

	apart := filepath.Join(t.TempDir(), "apart.hcl")
	must(t, os.WriteFile(apart, []byte(`addresses { dns = "127.0.0.53" }`), 0o600))
	must(t, contains(a.refuses("validate", files, apart), `"addresses" cannot be honoured`))
}
