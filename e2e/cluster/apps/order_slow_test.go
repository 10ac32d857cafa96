//go:build slow

package apps

import (
	"fmt"
	"path/filepath"
	"testing"

	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestAfterOrdersAnApplyAndAFailureHoldsBack(t *testing.T) {
	t.Parallel()
	a, journal := StartDev(t), filepath.Join(OpenDir(t, Sandbox(t), "journal"), "lines")
	release := func(version string, migrationExit int) string {
		return WriteWorkload(t, `
			fleet "app" {
				after = ["migrate"]
				%s
				update { min_uptime = "0s" }
			}
			job "migrate" {
				after = ["db"]
				%s
			}
			fleet "db" {
				%s
				update { min_uptime = "0s" }
				check "up" { command = ["test", "-e", "up"] }
			}`,
			shell(fmt.Sprintf("echo app %s >>%s", version, journal)+idle),
			shell(fmt.Sprintf("echo migrate %s >>%s; exit %d", version, journal, migrationExit)),
			shell(fmt.Sprintf("sleep 0.3; echo db >>%s; touch up", journal)+idle))
	}
	awaitJournal := func(lines string) {
		t.Helper()
		Eventually(t, "the journal", func() error { return Equal(ReadText(journal), lines) })
	}
	a.Muster("apply", release("1", 0))
	awaitJournal("db\nmigrate 1\napp 1\n")
	first := a.AwaitReady("app", 1)[0]

	Must(t, Contains(a.Refuses("apply", release("2", 3)), "fleet app: it is held back", "job migrate, which has failed", "exit status 3"))
	Must(t, Contains(a.Muster("why", "app"), "it comes after job migrate, which has failed"))
	// Meanwhile it is the old revision that replaces a container.
	a.Muster("stop", first.ID)
	awaitJournal("db\nmigrate 1\napp 1\nmigrate 2\napp 1\n")

	a.Muster("apply", release("2", 0))
	awaitJournal("db\nmigrate 1\napp 1\nmigrate 2\napp 1\nmigrate 2\napp 2\n")

	Must(t, Contains(a.Refuses("apply", WriteWorkload(t, "fleet \"db\" {\nafter = [\"app\"]\n%s}", shell("true"))), "db, app, migrate, db"))
	Must(t, Contains(a.Refuses("apply", WriteWorkload(t, "job \"x\" {\nafter = [\"migrat\"]\n%s}", shell("true"))), `Did you mean "migrate"?`))
	Must(t, Contains(a.Refuses("validate", WriteWorkload(t, "job \"x\" {\nafter = [\"y\"]\n%s}\njob \"y\" {\nafter = [\"x\"]\n%[1]s}", shell("true"))), "y, x, y"))
}
