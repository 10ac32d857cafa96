//go:build slow

package work

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/api"

	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestFailuresSayWhatToDo(t *testing.T) {
	t.Parallel()
	a := StartDev(t, WithKeys(Keygen(t)), WithoutWork)
	powerless, nowhere := "-token="+a.NewToken("nobody", "# no rules").SecretID, "-http-addr="+LoopbackAddress()+":8500"
	for _, tc := range []struct {
		line, advice string
		status       int
	}{
		{"status web", "`muster status` lists them", 1},
		{"stauts", `Did you mean "status"`, 2},
		{"status -jsno", `Did you mean "-json"`, 2},
		{"scale web", "COUNT is missing", 2},
		{"status " + nowhere, "MUSTER_HTTP_ADDR", 3},
		{"queues " + powerless, "an administrator can attach a policy", 4},
		{"queues -token=stale", "MUSTER_TOKEN", 4},
		{"run " + powerless + " true", "queue:submit", 125},
		{"kv get -jsno", `Did you mean "-json"`, 1},
		{"kv get a " + powerless, "key:read", 1},
	} {
		r := a.Try(strings.Fields(tc.line)...)
		if err := cmp.Or(Contains(r.Stderr, tc.advice), Equal(r.Code, tc.status), Equal(r.Stdout, "")); err != nil {
			t.Errorf("%s: %v", tc.line, err)
		}
	}
}

func TestCtrlCOnTheDemoLeavesNothing(t *testing.T) {
	t.Parallel()
	for name, sign := range map[string]string{"while it starts": "Starting", "while it applies": "fleet web: created", "once it is ready": "Ctrl-C"} {
		t.Run(name, func(t *testing.T) {
			temp, first := OpenDir(t, Sandbox(t), "temp"), NewAgent(t, WithAddress(DemoAddress()))
			demo := Invocation{Env: []string{"TMPDIR=" + temp}}.Start(t, "demo", "-bind", first.Address)
			demo.AwaitOutput(sign)
			if sign == "Ctrl-C" {
				ExpectServing(t, first.AwaitPassing("web", 3), first.AwaitReady("web", 3))
				Must(t, Equal(strings.Count(first.Muster("logs", "primes"), "primes from"), 12))
				Must(t, Equal(len(ProcessesIn(temp)) >= 6, true))
				followDemoTips(t, first)
			}
			r := demo.Interrupt()
			Must(t, cmp.Or(Equal(r.Stderr, ""), Equal(r.Code, 0)))
			expectNothingLeftIn(t, temp)
		})
	}
}

func followDemoTips(t *testing.T, a *Agent) {
	visits := func() (count int) {
		Eventually(t, "a count", func() error {
			_, text, _ := strings.Cut(Fetch(t.Context(), "GET", "http://"+a.AwaitPassing("web", 3)[0], "", nil).Body, "counted ")
			_, err := fmt.Sscan(text, &count)
			return err
		})
		return count
	}
	before := visits()
	a.Muster("restart", "db")
	Must(t, Equal(visits() > before, true))
	Eventually(t, "batch to fill the room", func() error {
		return Contains(a.Muster("why", "render"), "waiting: each needs 0.5 cpu", "free on each of 3 nodes")
	})
	match := a.Claim("arena", api.ClaimRequest{})
	a.AwaitReady("arena", 3)
	a.Muster("restart", "arena")
	a.AwaitContainer(match.ID, "to be held", func(c api.Container) bool { return c.Draining && !c.Ended() })
}

func TestBadCommandsSayWhatToDo(t *testing.T) {
	t.Parallel()
	dev := StartDev(t)
	dev.Muster("apply", WriteWorkload(t, `fleet "idle" { command = %s }`, IdleStandIn.HCL()))
	for line, hint := range map[string]string{
		"statsu": `"status"`, "status -jsno": "-json", "scale idle": "Usage", "scale idle many": `"many"`, "scale idle -1": "-1",
		"status idel": `"idle"`, "logs idel": `"idle"`, "scale idel 2": `"idle"`, "stop idel": `"idle"`, "delete idel": `"idle"`,
		"members -http-addr " + LoopbackAddress() + ":8500": "MUSTER_HTTP_ADDR",
	} {
		if err := Contains(dev.Refuses(strings.Fields(line)...), hint); err != nil {
			t.Errorf("muster %s: %v", line, err)
		}
	}
	Must(t, Contains(dev.Refuses("stop", ""), "argument is empty"))
	nowhere := LoopbackAddress() + ":8500"
	Must(t, Contains(dev.Command("MUSTER_HTTP_ADDR="+nowhere).Fails(t, "status"), "no agent answers at "+nowhere))
	dev.AwaitReady("idle", 1)
}

func TestFlagsThatWouldDoNothingAreRefused(t *testing.T) {
	t.Parallel()
	a := StartDev(t, WithKeys(Keygen(t)), WithoutWork)
	for line, want := range map[string]string{
		"kv get -separator : a":                           "-separator has no effect",
		"kv get -keys -detailed a":                        "-detailed has no effect",
		"kv put -modify-index 0 a b":                      "needs -cas",
		"watch -type nodes -tag a":                        "-tag has no effect with -type=nodes",
		"watch -type key -key a -filter b":                "-filter has no effect",
		"catalog services -node a -node-meta b=c":         "-node-meta has no effect",
		"maint -enable -json":                             "-json has no effect",
		"delete -queue -force a":                          "-force has no effect",
		"status -all":                                     "-all has no effect",
		"acl policy delete -name a b":                     "-name and b both name the policy",
		"acl token delete -self -id a":                    "both name the token",
		"acl token read -self=false":                      "say which token",
		"acl token update anonymous -accessor a":          "cannot change",
		"operator raft remove-peer -id a b":               "both name the server",
		"claim arena -select mode=duel -select mode=team": `"mode" is given twice`,
		"run -timeout -1s true":                           "is negative",
		"run -memory 512m true":                           "is ambiguous",
	} {
		if err := Contains(a.Refuses(strings.Fields(line)...), want); err != nil {
			t.Errorf("%s: %v", line, err)
		}
	}
	loose := WriteFile(t, "s.hcl", "service { name = \"s\" }\ncheck {\nname = \"c\"\nttl = \"1m\"\n}\n")
	Must(t, Contains(a.Refuses("services", "register", loose), "1 check outside any service"))

	a.Muster("acl", "policy", "create", "-name", "p", "-rules", `operator = "write"`)
	Must(t, Equal(strings.Contains(a.Muster("acl", "policy", "update", "p", "-rules", ""), "operator"), false))
}

func TestSlipsInFilesAreNamed(t *testing.T) {
	t.Parallel()
	job := func(setting string) string { return "job \"j\" {\n  command = [\"a\"]\n  " + setting + "\n}\n" }
	for text, want := range map[string]string{
		"server = true\nnode_name = \"caf\xe9\"": "line 2 is not UTF-8",
		"server = true\nnode_name = “a”":         ":2: U+201C '“' is out of place",
		`node_name = 'a'`:                        "straight double quotes",
		`data_dir = "C:\muster"`:                 `write \\`,
		`retry_interval = "1d"`:                  `"48h"`,
		`server = "yes"`:                         "neither true nor false",
		`memory = 8192`:                          "has no unit",
		"// note\n{}":                            "JSON has no comments",
		"{\n\"server\": true,\n}":                "remove the comma",
		`{"retry_join": ["a", ]}`:                "remove the comma",
		job(`grace = "30 S"`):                    "with no space",
		job(`memory = "1,5GB"`):                  `"1.5GB"`,
	} {
		if err := Contains(Invocation{}.Fails(t, "validate", WriteFile(t, "file.hcl", text)), want); err != nil {
			t.Errorf("%s: %v", text, err)
		}
	}
	Invocation{}.OK(t, "validate", WriteFile(t, "agent.json", `{"ports": {"http": 8500.0}, "memory": "8 gib", "bind_addr": "127.0.0.1"}`))

	a := StartDev(t, WithKeys(Keygen(t)), WithoutWork)
	// It shrinks when it is decoded, so that its first half would be within the limit.
	long := a.Command()
	long.Stdin = strings.Repeat("# \r\n", 1<<18) + `key "" { policy = "deny" }`
	marked, _ := json.Marshal("\ufeffoperator = \"read\"\r\n")
	Must(t, cmp.Or(
		Contains(long.Fails(t, "acl", "policy", "create", "-name=p", "-rules=-"), "larger than the limit"),
		Contains(long.Fails(t, "apply", "-"), "limit"),
		Contains(a.Refuses("acl", "policy", "create", "-name=p", "-rules", "@"+WriteFile(t, "p.hcl", "\n")), "is empty"),
		Contains(a.Refuses("kv", "import", "[\n{\"key\": \"a\", \"flags\": [1]}]"), "line 2: flags cannot be a JSON array"),
		a.Put("/v1/acl/policy", `{"Name": "marked", "Rules": `+string(marked)+`}`).Err,
	))
}

func TestJSONIsAloneOnStandardOutput(t *testing.T) {
	t.Parallel()
	a := StartDev(t)
	Must(t, Equal(a.Muster("status", "-json"), "[]\n"))
	Must(t, Equal(a.Muster("kv", "get", "-recurse", "-json"), "[]\n"))
	file := WriteWorkload(t, `fleet "web" { command = %s }`, IdleStandIn.HCL())
	for _, line := range []string{
		"apply " + file, "plan " + file, "restart -wait web", "status", "status web", "why web", "usage web", "revisions web", "queues", "nodes", "members",
		"drain -detach " + a.Name, "drain -cancel " + a.Name, "catalog nodes", "catalog services", "services list", "maint", "kv export", "version",
	} {
		if output := a.Muster(append(strings.Fields(line), "-json")...); !json.Valid([]byte(output)) || output == "null\n" {
			t.Errorf("%s -json prints %s", line, output)
		}
	}
}

func TestBadDataDirectoryIsRefused(t *testing.T) {
	t.Parallel()
	owner := StartServers(t, 1, WithoutWork)[0]
	Must(t, owner.Put("/v1/kv/colour", "red").Err)
	expectStartRefused(t, NewAgent(t, WithFlags("-data-dir", owner.DataDir)), owner.DataDir, "locked", "-data-dir")
	owner.Kill()
	expectStartRefused(t, NewAgent(t, WithFlags("-data-dir", owner.DataDir)), "belongs to node", owner.Name)
	Must(t, owner.Start().HoldsKey("colour", "red"))

	unwritable := filepath.Join(WriteFile(t, "file", ""), "data") // even for root
	expectStartRefused(t, NewAgent(t, WithFlags("-data-dir", unwritable)), unwritable, "cannot write", "-data-dir")
	expectStartRefused(t, NewAgent(t, WithFlags("-data-dir=")), "needs -data-dir", "-dev")
}

func TestTakenNodeNameIsRefused(t *testing.T) {
	t.Parallel()
	servers := StartServers(t, 1, WithoutWork)
	server, first := servers[0], StartClient(t, servers, WithoutWork)
	for _, flag := range []string{"-join", "-retry-join"} {
		for _, name := range []string{first.Name, strings.ToUpper(first.Name), server.Name} {
			expectStartRefused(t, NewAgent(t, WithName(name), WithFlags(flag, server.Address)), "is taken", "another -node")
		}
	}
	AwaitMemberStatus(t, server, first, api.MemberAlive)
	AwaitCatalogNodes(t, server, server, first)
	Must(t, first.Put("/v1/kv/still", "here").Err)
}
