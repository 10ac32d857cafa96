//go:build slow

package config

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/api"

	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestTheAuditNamesWhoDeletedAJobAfterAnElectionAndARestore(t *testing.T) {
	t.Parallel()
	keys := WithKeys(Keygen(t))
	servers := StartServers(t, 3, keys, WithoutWork, WithFlags("-audit", "sessions"))
	a := StartClient(t, servers, keys)
	following := a.Background("audit", "-f", "-json")
	ann := a.As(a.NewToken("ann", team).SecretID)
	ann.OK(t, "apply", WriteWorkload(t, `job "report" { command = ["true"] }`))
	ann.OK(t, "apply", WriteWorkload(t, `job "report" { command = ["echo"] }`))
	Must(t, cmp.Or(Contains(a.Muster("status", "report"), "(by ann)"), Contains(a.Muster("revisions", "report"), "ann")))
	Must(t, Contains(a.Muster("revisions", "report", "2"), `command: ["true"] -> ["echo"]`))
	backup := a.SaveSnapshot()
	ann.OK(t, "delete", "report")

	check := func() {
		t.Helper()
		lines := strings.Split(strings.TrimSpace(a.Muster("audit", "-target", "report", "-action", "delete")), "\n")
		Must(t, cmp.Or(Equal(len(lines), 1), Contains(lines[0], "  ann  delete report  from 127.", "via "+a.Name+"  ok")))
	}
	check()
	LeaderOf(t, servers...).Kill()
	check()
	a.Muster("snapshot", "restore", backup)
	check()

	for range 20 {
		ann.Fails(t, "kv", "put", "shut", "1")
	}
	Must(t, Contains(ann.Fails(t, "audit"), "'audit:read'"))
	a.Muster("kv", "put", "open", "1")
	Must(t, a.Put("/v1/session/create", "{}").Err)
	a.Muster("secret", "put", "db", planted)
	a.Muster("secret", "get", "db")
	a.Muster("apply", WriteWorkload(t, "fleet \"app\" {\n%s}", serving("true")))
	a.Muster("exec", "app", "--", "echo", planted)
	following.AwaitOutput(`"Action":"snapshot restore"`, `"Action":"session create"`, `"Action":"secret read"`, `"Action":"exec"`, `"Detail":"echo"`)
	var records []api.AuditRecord
	Eventually(t, "the denials to add up", func() error {
		denials := 0
		records = nil
		for line := range strings.Lines(following.Output()) {
			var r api.AuditRecord
			if err := json.Unmarshal([]byte(line), &r); err != nil {
				return err
			} else if records = append(records, r); r.Action == "key set" {
				denials += cmp.Or(r.Count, 1000)
			}
		}
		return Equal(denials, 20)
	})
	for i, r := range records {
		Must(t, Equal(r.Number, i+1))
	}
	Must(t, cmp.Or(Equal(len(records) < 25, true), Equal(strings.Contains(following.Output(), planted), false)))
}

func TestRulesForTeams(t *testing.T) {
	t.Parallel()
	_, a := StartKeyed(t)
	job := func(name string) string { return WriteWorkload(t, `job %q { command = ["true"] }`, name) }
	ann, bob := a.As(a.NewToken("ann", team+`job_prefix "eng-" { policy = "write" }`).SecretID), a.As(a.NewToken("bob", team).SecretID)
	Must(t, Contains(bob.Fails(t, "apply", job("eng-report")), "'job:write'"))
	bob.OK(t, "apply", job("report"))
	ann.OK(t, "apply", job("eng-report"))

	fleet := "fleet \"app\" {\nenv = { KEY = \"hidden\" }\n%s%s\n}"
	ann.OK(t, "apply", WriteWorkload(t, fleet, serving("echo hello; :"), ""))
	ann.OK(t, "apply", WriteWorkload(t, fleet, serving("echo hello"), ""))
	given := func(work string) Invocation {
		return a.As(a.NewToken(work, fmt.Sprintf("queue \"default\" {\npolicy = \"read\"\nwork = %q\n}", work)).SecretID)
	}
	reader, operator := given("logs"), given("operate")
	bob.Fails(t, "logs", "app")
	Eventually(t, "the logs", func() error { return Contains(reader.OK(t, "logs", "app"), "hello\n") })
	reader.Fails(t, "restart", "app")
	for _, command := range []string{"restart -wait app", "scale app 2", "rollback app", "status -json app", "stop app"} {
		Must(t, Equal(strings.Contains(operator.OK(t, strings.Fields(command)...), "hidden"), false))
	}
	for _, command := range []string{"delete app", "revisions app 1 2", "cp app: -"} {
		Must(t, Contains(operator.Fails(t, strings.Fields(command)...), "Permission denied"))
	}
	Must(t, Contains(a.Muster("plan", WriteWorkload(t, "queue \"ops\" {}\n"+fleet, serving("echo hello"), `queue = "ops"`)), "would move from queue default to queue ops"))
}
