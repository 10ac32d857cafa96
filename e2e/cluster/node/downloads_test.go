package node

import (
	"cmp"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	. "github.com/muster-cluster/muster/e2e/harness"
)

// cut sends half of an answer, and drops the connection.
func cut(w http.ResponseWriter, content []byte) {
	w.Header().Set("Content-Length", fmt.Sprint(len(content)))
	_, _ = w.Write(content[:len(content)/2])
}

func TestAnArtifactIsRetriedAndIsCachedOnlyForItsLogin(t *testing.T) {
	t.Parallel()
	content := []byte("private")
	var downloads atomic.Int32
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "secret" {
			w.WriteHeader(http.StatusUnauthorized)
		} else if downloads.Add(1) == 1 {
			cut(w, content)
		} else {
			_, _ = w.Write(content)
		}
	}))
	t.Cleanup(web.Close)
	a, run := StartDev(t), "command = "+showStandIn.HCL("a")+"\n"
	a.Muster("apply", WriteWorkload(t, "job \"owner\" {\ncount = 3\n%s}", run+artifactBlock("a", strings.Replace(web.URL, "//", "//me:secret@", 1), content)))
	Must(t, cmp.Or(
		Contains(a.Muster("logs", "owner"), "private"), Equal(downloads.Load(), 2),
		Contains(failureOf(a, "stranger", run+artifactBlock("a", web.URL, content)), "answers 401"),
	))
}

// startTiedNode has the queues eng.web and ops. It allows dir, ties dir/eng to eng, and has a link to that at dir/open/link.
func startTiedNode(t *testing.T) (_ *Agent, dir string) {
	dir = OpenDir(t, Sandbox(t), "srv")
	Must(t, cmp.Or(os.Mkdir(dir+"/eng", 0o755), os.Mkdir(dir+"/open", 0o755),
		os.WriteFile(dir+"/eng/data", []byte("eng's"), 0o644), os.Symlink("../eng", dir+"/open/link")))
	a := StartServers(t, 1, WithFlags("-allow-path", dir, "-allow-path", "eng:"+dir+"/eng"))[0]
	a.Muster("apply", WriteWorkload(t, "queue \"eng\" {}\nqueue \"eng.web\" {}\nqueue \"ops\" {}"))
	return a, dir
}

// awaitTied applies a job in ops that no node may run, and waits for why to say so.
func awaitTied(a *Agent, dir, name, settings string) {
	a.T.Helper()
	a.Muster("apply", "-detach", WriteWorkload(a.T, "job %q {\nqueue = \"ops\"\n%s\n}", name, settings))
	Eventually(a.T, "the reason", func() error { return Contains(a.Muster("why", name), dir+"/eng tied to queue eng", "to queue ops") })
}

func TestAFileUnderATiedPathGoesOnlyToItsQueues(t *testing.T) {
	t.Parallel()
	a, dir := startTiedNode(t)
	fetch := func(path string) string {
		return "command = " + showStandIn.HCL("a") + "\n" + artifactBlock("a", "file://"+dir+path, []byte("eng's"))
	}
	a.Muster("apply", WriteWorkload(t, "job \"owner\" {\nqueue = \"eng.web\"\n%s}", fetch("/open/link/data")))
	Must(t, cmp.Or(
		Equal(a.Muster("logs", "owner"), "eng's\n"),
		Contains(failureOf(a, "linked", "queue = \"ops\"\n"+fetch("/open/link/data")), "closed to this queue"),
		Contains(failureOf(a, "guessed", "queue = \"ops\"\n"+fetch("/open/none")), "no such file"),
	))
	awaitTied(a, dir, "direct", fetch("/eng/data"))

	fleet := func(queue string) string {
		return WriteWorkload(t, "fleet \"moves\" {\nqueue = %q\ncommand = %s\n%s}", queue, IdleStandIn.HCL(), artifactBlock("a", "file://"+dir+"/eng/data", []byte("eng's")))
	}
	a.Muster("apply", "-detach", fleet("eng.web"))
	a.AwaitReady("moves", 1)
	Must(t, Contains(a.Refuses("apply", fleet("ops")), "cannot move", "tied to queue eng"))
}
