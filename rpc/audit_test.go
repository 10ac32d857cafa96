package rpc

import (
	"os/exec"
	"regexp"
	"slices"
	"testing"

	"github.com/muster-cluster/muster/internal/testutil"
)

func (g guard[Q]) isAudited() bool { return g.describe != nil }

// A new write must be in the trail, or be listed here as no person's change.
func TestEveryChangeIsAudited(t *testing.T) {
	source, err := exec.Command("sh", "-c", "cat methods_*.go").Output()
	testutil.Must(t, err)
	exempt := regexp.MustCompile(`^(Node\.|Master\.|Outside\.NewApplication|Delegation\.Renew|Operator\.UploadBackup)`)
	writes := regexp.MustCompile(`= Write\[.*\{\s*declare\("([^"]+)"`).FindAllSubmatch(source, -1)
	for _, m := range declared {
		isWrite := slices.ContainsFunc(writes, func(match [][]byte) bool { return string(match[1]) == m.Name() })
		if isWrite && !exempt.MatchString(m.Name()) && !m.(interface{ isAudited() bool }).isAudited() {
			t.Errorf("%s is not audited", m.Name())
		}
	}
	if len(writes) < 30 {
		t.Errorf("only %d writes were found", len(writes))
	}
}
