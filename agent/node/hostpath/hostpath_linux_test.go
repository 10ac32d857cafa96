package hostpath

import (
	"cmp"
	"os"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/structs"
)

func TestNoLinkLeadsToAnotherQueuesPath(t *testing.T) {
	top := t.TempDir()
	for _, dir := range []string{"srv/eng/data", "srv/open/data", "srv/far/ops", "elsewhere"} {
		if err := os.MkdirAll(top+"/"+dir, 0o700); err != nil {
			t.Fatal(err)
		}
	}
	for link, target := range map[string]string{
		"srv/open/eng": "../eng", "srv/open/up": "..", "srv/open/near": "data", "ops": "srv/far/ops", "alias": "srv",
		"srv/open/mine": "../eng", "srv/eng/public": "data", "srv/eng/out": top + "/elsewhere",
	} {
		if err := os.Symlink(target, top+"/"+link); err != nil {
			t.Fatal(err)
		}
	}
	allows := structs.Allowance{Paths: structs.Roots{top + "/srv", top + "/alias", top + "/srv/eng/public"}, Ties: []structs.Tie{
		{Path: top + "/srv/eng", Queue: "eng"}, {Path: top + "/ops", Queue: "ops"},
		{Path: top + "/srv/open/mine", Queue: "web"}, {Path: top + "/srv/eng/out", Queue: "web"},
	}}
	for use, want := range map[string]string{
		"web srv/open/near": "", "ops ops": "", "ops srv/far/ops": "",
		"web srv/eng/data": "ties", "web srv/open/eng/data": "ties", "web srv/open/up": "ties", "web alias/eng": "ties",
		"web srv/far": "ties", "web srv/far/ops": "ties", // the tie is itself a link to there
		"web srv/open/mine": "ties", "web srv/eng/public": "ties", "web srv/eng/out": "escapes", // a container has swapped a root for a link
	} {
		queue, path, _ := strings.Cut(use, " ")
		file, err := Open(allows.PathsOf(queue), top+"/"+path, os.O_RDONLY)
		if err == nil {
			err = file.Close()
		}
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", use, err, cmp.Or(want, "it opened"))
		}
	}
}
