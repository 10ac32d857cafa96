//go:build soak

package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/fsm"
)

// nextBuild is what a later release adds for a command that sets the key "motto".
var nextBuild = map[string]string{
	"fsm": `var SetMotto = newCommand(250, "set the motto", FormatVersion, ApplyKV.apply)`,
	"rpc": `import "` + modulePath + `structs"
		var SetMotto = Write[structs.KVOp, bool]{declare("KV.SetMotto", mayUseKeys)}`,
	"server": `import ("` + modulePath + `fsm"; "` + modulePath + `rpc")
		func (s *Server) bindMotto() { serveWrite(s, rpc.SetMotto, fsm.SetMotto) }`,
	"agent/frontend/http": `import ("` + modulePath + `rpc"; "` + modulePath + `structs")
		var _ = declare(route{"PUT /v1/motto/{text}", byServers, func(c *call) error {
			return write(c, rpc.SetMotto, &structs.KVOp{Verb: structs.KVSet, Key: "motto", Value: []byte(c.path("text"))})
		}})`,
}

// buildNext compiles muster with nextBuild laid over it, and the next format version.
func buildNext(t *testing.T) (binary string) {
	root, err := filepath.Abs(moduleRoot)
	must(t, err)
	files := map[string]string{}
	for pkg, source := range nextBuild {
		files[filepath.Join(root, pkg, "motto.go")] = writeFile(t, "motto.go", "package "+filepath.Base(pkg)+"\n"+source)
	}
	for name, edit := range map[string][2]string{
		"structs/format.go": {"FormatVersion = ", "FormatVersion = 1 + "},
		"server/methods.go": {"s.bindKV()", "s.bindKV(); s.bindMotto()"},
	} {
		source := readText(filepath.Join(root, name))
		must(t, contains(source, edit[0]))
		files[filepath.Join(root, name)] = writeFile(t, "edited.go", strings.Replace(source, edit[0], edit[1], 1))
	}
	overlay, err := json.Marshal(map[string]map[string]string{"Replace": files})
	must(t, err)
	binary = filepath.Join(openDir(t, sandbox(t), "bin"), "muster")
	build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-overlay", writeFile(t, "overlay.json", string(overlay)), "-o", binary, root)
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("build the next muster: %v\n%s", err, output)
	}
	return binary
}

func TestNewCommandWaitsForEveryServer(t *testing.T) {
	next, nextFormat := buildNext(t), fmt.Sprint("format version ", fsm.FormatVersion+1)
	servers := startServers(t, 3, withoutWork)
	oldClient, first, last := startClient(t, servers, withoutWork), servers[0], servers[2]
	upgrade := func(a *agent) {
		a.terminate()
		withBinary(next)(a)
		leaderOf(t, append(except(servers, a), a.start())...)
	}
	lead := func(a *agent) {
		eventually(t, a.Name+" to lead", func() error {
			a.try("operator", "raft", "transfer-leader", a.Name)
			return equal(leaderOf(t, servers...).Name, a.Name)
		})
	}
	refused := func(parts ...string) {
		t.Helper()
		r := first.put("/v1/motto/early", "")
		must(t, cmp.Or(equal(r.Status, http.StatusConflict), contains(r.Body, parts...), first.put("/v1/kv/other", "works").Err))
	}

	upgrade(first)
	lead(last)
	refused("does not know KV.SetMotto", "upgrade the servers first")
	upgrade(servers[1])
	lead(first)
	refused("set the motto needs "+nextFormat, "upgrade every server first")
	// A server that is down counts too, since it may return as it was.
	last.kill()
	eventually(t, "it to fail", func() error { return contains(first.muster("members"), "failed") })
	refused("upgrade every server first")

	upgrade(last)
	eventually(t, "the new command to work", func() error { return first.put("/v1/motto/onward", "").Err })
	must(t, oldClient.holdsKey("motto", "onward"))
	eventually(t, "the last server to have it", func() error {
		return cmp.Or(last.get("/v1/agent/ready").Err, last.holdsKey("motto", "onward", "stale"))
	})

	stops := func(a *agent, parts ...string) {
		t.Helper()
		withBinary(musterBinary)(a)
		r := a.launch().wait()
		must(t, cmp.Or(equal(r.Code, 1), contains(r.Stderr, parts...)))
	}
	last.terminate()
	stops(last, "cannot apply log entry", nextFormat, "run the same version of muster")

	// An old build also stops at a newer snapshot, whether that is its own or is sent to it.
	for _, server := range servers {
		eagerCompaction(server)
		upgrade(server)
	}
	for _, server := range servers {
		eventually(t, "a snapshot", func() error { return cmp.Or(first.put("/v1/kv/other", "again").Err, hasSnapshot(server)) })
	}
	last.terminate()
	stops(last, "the snapshot has "+nextFormat, "use a newer muster")
	stops(newAgent(t, withoutWork, withFlags("-server"), joining(first)), "the snapshot has "+nextFormat, "use a newer muster")
	must(t, first.holdsKey("motto", "onward"))
}
