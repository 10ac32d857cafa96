//go:build soak

package cluster

import (
	"cmp"
	"fmt"
	"net/http"
	"testing"

	. "github.com/muster-cluster/muster/e2e/harness"
	"github.com/muster-cluster/muster/fsm"
)

// nextBuild is what a later release adds for a command that sets the key "motto".
var nextBuild = map[string]string{
	"fsm": `package fsm; var SetMotto = newCommand(250, "set the motto", FormatVersion, ApplyKV.apply)`,
	"rpc": `package rpc; import "` + ModulePath + `structs/wire"
		var SetMotto = Write[wire.KVOp, bool]{declare("KV.SetMotto", mayUseKeys)}`,
	"server/endpoints": `package endpoints; import ("` + ModulePath + `fsm"; "` + ModulePath + `rpc")
		func (s *Server) bindMotto() { serveWrite(s, rpc.SetMotto, fsm.SetMotto) }`,
	"agent/frontend/http": `package httpapi; import ("` + ModulePath + `rpc"; "` + ModulePath + `structs/wire")
		var _ = declare(route{"PUT /v1/motto/{text}", byServers, func(c *call) error {
			return write(c, rpc.SetMotto, &wire.KVOp{Verb: wire.KVSet, Key: "motto", Value: []byte(c.path("text"))})
		}})`,
}

// buildNext compiles muster with nextBuild laid over it, and the next format version.
func buildNext(t *testing.T) (binary string) {
	overlay := Overlay{}
	for pkg, source := range nextBuild {
		overlay[pkg+"/motto.go"] = source
	}
	overlay.Replace(t, "structs/format.go", "FormatVersion = ", "FormatVersion = 1 + ")
	overlay.Replace(t, "server/endpoints/endpoints.go", "s.bindKV()", "s.bindKV(); s.bindMotto()")
	return overlay.Build(t)
}

func TestNewCommandWaitsForEveryServer(t *testing.T) {
	next, nextFormat := buildNext(t), fmt.Sprint("format version ", fsm.FormatVersion+1)
	servers := StartServers(t, 3, WithoutWork)
	oldClient, first, last := StartClient(t, servers, WithoutWork), servers[0], servers[2]
	upgrade := func(a *Agent) {
		a.Terminate()
		WithBinary(next)(a)
		LeaderOf(t, append(Except(servers, a), a.Start())...)
	}
	refused := func(parts ...string) {
		t.Helper()
		r := first.Put("/v1/motto/early", "")
		Must(t, cmp.Or(Equal(r.Status, http.StatusConflict), Contains(r.Body, parts...), first.Put("/v1/kv/other", "works").Err))
	}

	upgrade(first)
	last.TakeLead(servers)
	refused("does not know KV.SetMotto", "upgrade the servers first")
	upgrade(servers[1])
	first.TakeLead(servers)
	refused("set the motto needs "+nextFormat, "upgrade every server first")
	// A server that is down counts too, since it may return as it was.
	last.Kill()
	Eventually(t, "it to fail", func() error { return Contains(first.Muster("members"), "failed") })
	refused("upgrade every server first")

	upgrade(last)
	Eventually(t, "the new command to work", func() error { return first.Put("/v1/motto/onward", "").Err })
	Must(t, oldClient.HoldsKey("motto", "onward"))
	Eventually(t, "the last server to have it", func() error {
		return cmp.Or(last.Get("/v1/agent/ready").Err, last.HoldsKey("motto", "onward", "stale"))
	})

	stops := func(a *Agent, parts ...string) {
		t.Helper()
		WithBinary(MusterBinary)(a)
		r := a.Launch().Wait()
		Must(t, cmp.Or(Equal(r.Code, 1), Contains(r.Stderr, parts...)))
	}
	last.Terminate()
	stops(last, "cannot apply log entry", nextFormat, "run the same version of muster")

	// An old build also stops at a newer snapshot, whether that is its own or is sent to it.
	for _, server := range servers {
		eagerCompaction(server)
		upgrade(server)
	}
	for _, server := range servers {
		Eventually(t, "a snapshot", func() error { return cmp.Or(first.Put("/v1/kv/other", "again").Err, hasSnapshot(server)) })
	}
	last.Terminate()
	stops(last, "the snapshot has "+nextFormat, "use a newer muster")
	stops(NewAgent(t, WithoutWork, WithFlags("-server"), Joining(first)), "the snapshot has "+nextFormat, "use a newer muster")
	Must(t, first.HoldsKey("motto", "onward"))
}
