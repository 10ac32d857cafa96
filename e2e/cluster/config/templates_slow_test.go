//go:build slow

package config

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
)

func following(t *testing.T, content, onChange, more string) string {
	return WriteWorkload(t, `fleet "app" {
		%s
		template "conf/app" {
			content   = %q
			on_change = %q
		}
		%s
	}`, serving("trap 'echo reloaded $(cat conf/app)' HUP; echo started $(cat conf/app)"), content, onChange, more)
}

func TestATemplateFollowsTheClusterAndOutlastsItsServers(t *testing.T) {
	t.Parallel()
	server := StartServers(t, 1, WithoutWork)[0]
	node := StartClient(t, []*Agent{server})
	node.Muster("apply", "-detach", following(t, `{{ key "colour" }}{{ range service "db" }} {{ .Port }}{{ end }}`, "SIGHUP", ""))
	awaitOutput(t, node, "why app", `template "conf/app"`, `there is no key "colour"`)
	node.Muster("kv", "put", "colour", "red")
	awaitOutput(t, node, "logs app", "started red\n")
	c := node.AwaitReady("app", 1)[0]
	server.RegisterInstance("far", "db", 5432)
	awaitOutput(t, node, "logs app", "reloaded red 5432\n")

	node.Kill()
	server.Muster("kv", "put", "colour", "blue")
	node.Start()
	awaitOutput(t, node, "logs app", "reloaded blue 5432\n")
	file := filepath.Join(node.DataDir, "work/containers", c.ID, "home/conf/app")

	node.Muster("kv", "delete", "colour")
	awaitOutput(t, node, "status app", `there is no key "colour"`)
	server.Kill()
	node.Restart()
	Must(t, Equal(ReadText(file), "blue 5432"))
	LeaderOf(t, server.Start())
	server.Muster("kv", "put", "colour", "green")
	awaitOutput(t, node, "logs app", "started red\nreloaded red 5432\nreloaded blue 5432\nreloaded green 5432\n")
	Must(t, Equal(node.AwaitReady("app", 1)[0].ID, c.ID))
}

func TestRestartsFollowTheStrategyAndSpareAHeldContainer(t *testing.T) {
	t.Parallel()
	for _, strategy := range []string{"rolling", "in_place", "recreate"} {
		t.Run(strategy, func(t *testing.T) {
			t.Parallel()
			a := StartDev(t)
			a.Muster("kv", "put", "colour", "red")
			a.Muster("apply", following(t, `{{ key "colour" }}`, "restart", fmt.Sprintf("count = 3\nupdate {\nstrategy = %q\nmin_uptime = \"200ms\"\n}", strategy)))
			claim, before := a.Claim("app", api.ClaimRequest{}), a.AwaitReady("app", 3)
			a.Muster("kv", "put", "colour", "blue")
			fewest := 3
			awaitReplaced := func(want int) {
				Eventually(t, "the restarts", func() error {
					all, err := a.Containers("app")
					ready := slices.DeleteFunc(all, func(c api.Container) bool { return !c.Ready || c.Draining })
					fewest = min(fewest, len(ready))
					ready = slices.DeleteFunc(ready, func(c api.Container) bool {
						return slices.ContainsFunc(before, func(old api.Container) bool { return old.ID == c.ID })
					})
					return cmp.Or(err, Equal(len(ready), want))
				})
			}
			awaitReplaced(2)
			if least, keepsSome := map[string]int{"rolling": 3, "in_place": 2}[strategy]; keepsSome {
				Must(t, Equal(fewest >= least, true))
			}
			awaitOutput(t, a, "why app", claim.ID, "once it is no longer held")
			held := a.AwaitContainer(claim.ID, "listed", func(api.Container) bool { return true })
			Must(t, Equal(held.Ready && !held.Draining, true))
			a.Muster("release", claim.ClaimID)
			awaitReplaced(3)
			for _, c := range a.AwaitReady("app", 3) {
				awaitOutput(t, a, "logs "+c.ID, "started blue")
				Must(t, cmp.Or(Equal(c.Revision, 1), Equal(strategy != "in_place" || strings.Contains(c.ID, ".") || c.Index == held.Index, true)))
			}
		})
	}
}

func TestPlanFindsATemplatesMistakes(t *testing.T) {
	t.Parallel()
	_, a := StartKeyed(t)
	for content, refusal := range map[string]string{
		`{{ range service "db" }}`:                     "unexpected EOF",
		`{{ servise "db" }}`:                           `function "servise" not defined`,
		`{{ range service "db" }}{{ .Prot }}{{ end }}`: "can't evaluate field Prot",
		`{{ key "colour" }}`:                           `name in policies one that has key "colour"`,
		`{{ secret "db" }}`:                            `name in policies one that has secret "db"`,
		`{{ service "app" }}`:                          "each restart would cause the next",
		`{{ range 100000000000 }}{{ end }}`:            "passes a limit",
	} {
		Must(t, Contains(a.Refuses("plan", following(t, content, "restart", "")), `template`, "conf/app", refusal))
	}
	// A name that only the container knows is judged when it is read.
	a.Muster("secret", "put", "db0", planted)
	a.Muster("apply", "-detach", following(t, `{{ secret (print "db" (env "MUSTER_INDEX")) }}`, "none", ""))
	awaitOutput(t, a, "why app", "Permission denied")
}
