package node

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	. "github.com/muster-cluster/muster/e2e/harness"
)

// showStandIn prints each argument: a variable if it starts with "=", and else a file, which it then overwrites.
var showStandIn = DeclareStandIn("show-files", func(args []string) error {
	for _, arg := range args {
		if name, ok := strings.CutPrefix(arg, "="); ok {
			fmt.Println(os.Getenv(name))
		} else if fmt.Println(ReadText(arg)); os.WriteFile(arg, []byte("changed"), 0) != nil {
			return fmt.Errorf("%s is not its own", arg)
		}
	}
	return nil
})

func artifactBlock(path, url string, content []byte) string {
	return fmt.Sprintf("artifact %q {\n url = %q\n checksum = \"sha256:%x\"\n}\n", path, url, sha256.Sum256(content))
}

// failureOf applies a job that must fail, and returns what apply said.
func failureOf(a *Agent, name, settings string) string {
	a.T.Helper()
	r := a.Try("apply", WriteWorkload(a.T, "job %q {\n%s\n}", name, settings))
	if r.Code == 0 {
		a.T.Fatalf("job %s should have failed: %s", name, r)
	}
	return r.Stdout + r.Stderr
}

func TestArtifactsAreCheckedUnpackedAndCached(t *testing.T) {
	t.Parallel()
	served := map[string][]byte{
		"/app.tar.gz": TarGzOf(t, map[string]string{"lib/a": "packed"}), "/leaves.tgz": TarGzOf(t, map[string]string{"../a": ""}),
	}
	var downloads atomic.Int32
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		downloads.Add(1)
		_, _ = w.Write(served[r.URL.Path])
	}))
	defer web.Close()
	local, forbidden := WriteFile(t, "local", "on the node"), WriteFile(t, "forbidden", "elsewhere")
	link := filepath.Join(filepath.Dir(local), "link")
	Must(t, os.Symlink(forbidden, link))
	a := StartServers(t, 1, WithFlags("-allow-path", filepath.Dir(local)))[0]
	run := "command = " + showStandIn.HCL() + "\n"

	for _, name := range []string{"first", "second"} {
		a.Muster("apply", WriteWorkload(t, "job %q {\n command = %s\n%s%s file \"conf/inline\" { content = \"written\" }\n}",
			name, showStandIn.HCL("app/lib/a", "local", "conf/inline"),
			artifactBlock("app", web.URL+"/app.tar.gz", served["/app.tar.gz"]), artifactBlock("local", "file://"+local, []byte("on the node"))))
		Must(t, cmp.Or(Equal(a.Muster("logs", name), "packed\non the node\nwritten\n"), Equal(downloads.Load(), 1)))
	}
	Must(t, cmp.Or(
		Contains(failureOf(a, "wrong", run+artifactBlock("app", web.URL+"/app.tar.gz", nil)), "its checksum is sha256:"),
		Contains(failureOf(a, "leaves", run+artifactBlock("app", web.URL+"/leaves.tgz", served["/leaves.tgz"])), `"../a" leaves its directory`),
		Contains(failureOf(a, "linked", run+artifactBlock("a", "file://"+link, []byte("elsewhere"))), "path escapes"),
	))
	a.Muster("apply", "-detach", WriteWorkload(t, "job \"waits\" {\n%s}", run+artifactBlock("a", "file://"+forbidden, []byte("elsewhere"))))
	Eventually(t, "the reason", func() error { return Contains(a.Muster("status", "waits"), "without an -allow-path over "+forbidden) })
}

func TestASlowDownloadHoldsUpNothingAndCanBeStopped(t *testing.T) {
	t.Parallel()
	abandoned := make(chan struct{})
	web := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		<-r.Context().Done()
		close(abandoned)
	}))
	t.Cleanup(web.Close)
	a := StartDev(t)
	a.Muster("apply", "-detach", WriteWorkload(t, "job \"slow\" {\n command = [\"a\"]\n%s}", artifactBlock("a", web.URL, nil)))
	Eventually(t, "the download", func() error { return Contains(a.Get("/v1/containers").Body, `"starting"`, "fetching its artifacts") })
	Must(t, Equal(a.Muster(append([]string{"run", "--"}, showStandIn.Argv("=MUSTER_NODE")...)...), a.Name+"\n"))
	a.Muster("stop", "slow")
	<-abandoned
}

func TestValuesFromKVAreReadWithTheSubmittersRights(t *testing.T) {
	t.Parallel()
	a := StartDev(t, WithKeys(Keygen(t)))
	for key, value := range map[string]string{"app/password": "$(HOME) hunter2", "app/conf": "first", "other": "private"} {
		Must(t, a.Put("/v1/kv/"+key, value).Err)
	}
	rules, _ := json.Marshal(`queue "default" { policy = "submit" } key_prefix "app/" { policy = "read" }`)
	Must(t, a.Put("/v1/acl/policy", `{"Name": "app", "Rules": `+string(rules)+`}`).Err)
	var token struct{ SecretID string }
	Must(t, a.Put("/v1/acl/token", `{"Policies": [{"Name": "app"}]}`).Decode(&token))
	admin := a.Header.Get("X-Consul-Token")
	a.UseToken(token.SecretID)

	job := WriteWorkload(t, `job "app" {
		command = %s
		env_kv  = { PASSWORD = "app/password" }
		file "conf" { kv = "app/conf" }
	}`, showStandIn.HCL("=PASSWORD", "conf"))
	a.Muster("apply", job)
	Must(t, cmp.Or(Equal(a.Muster("logs", "app"), "$(HOME) hunter2\nfirst\n"), Contains(a.Muster("apply", job), "unchanged")))
	if shown := a.Get("/v1/application/app"); shown.Err != nil || strings.Contains(shown.Body, "hunter2") {
		t.Errorf("its status must not show a value: %+v", shown)
	}
	Must(t, a.Put("/v1/kv/app/conf", "second", "X-Consul-Token: "+admin).Err)
	a.Muster("apply", job)
	Must(t, cmp.Or(
		Contains(a.Muster("logs", "app"), "second"),
		Contains(failureOf(a, "nosy", "command = [\"a\"]\nenv_kv = { A = \"other\" }"), "Permission denied", `"other"`),
		Contains(failureOf(a, "typo", "command = [\"a\"]\nenv_kv = { A = \"app/none\" }"), `there is no key "app/none"`),
	))
}
