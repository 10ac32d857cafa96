package rpc

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/internal/testutil"
)

// A new write must be in the trail, or be listed here as no person's change.
func TestEveryChangeIsAudited(t *testing.T) {
	source, err := exec.Command("sh", "-c", "cat methods_*.go").Output()
	testutil.Must(t, err)
	exempt := regexp.MustCompile(`^(Node\.|Master\.|Outside\.NewApplication|Delegation\.Renew|Operator\.UploadBackup)`)
	writes := 0
	for _, declaration := range regexp.MustCompile(`\w+ += `).Split(string(source), -1) {
		if !strings.HasPrefix(declaration, "Write[") {
			continue
		}
		writes++
		if name := strings.Split(declaration, `"`)[1]; !exempt.MatchString(name) && !strings.Contains(declaration, "audited") {
			t.Errorf("%s is not audited", name)
		}
	}
	if writes < 30 {
		t.Errorf("only %d writes were found", writes)
	}
}
