package e2e

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
)

// showStandIn prints each argument: a variable if it starts with "=", and else a file, which it then overwrites.
var showStandIn = declareStandIn("show-files", func(args []string) error {
	for _, arg := range args {
		if name, ok := strings.CutPrefix(arg, "="); ok {
			fmt.Println(os.Getenv(name))
		} else if fmt.Println(readText(arg)); os.WriteFile(arg, []byte("changed"), 0) != nil {
			return fmt.Errorf("%s is not its own", arg)
		}
	}
	return nil
})

// tarGzOf archives files that anybody may run. A name that ends in "/" is a directory that anybody may write to.
func tarGzOf(t testing.TB, files map[string]string) []byte {
	var archive bytes.Buffer
	compressor, _ := gzip.NewWriterLevel(&archive, gzip.BestSpeed)
	w := tar.NewWriter(compressor)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		header := &tar.Header{Name: name, Mode: 0o755, Size: int64(len(files[name]))}
		if strings.HasSuffix(name, "/") {
			header.Mode = 0o1777
		}
		must(t, w.WriteHeader(header))
		_, err := w.Write([]byte(files[name]))
		must(t, err)
	}
	must(t, cmp.Or(w.Close(), compressor.Close()))
	return archive.Bytes()
}

func artifactBlock(path, url string, content []byte) string {
	return fmt.Sprintf("artifact %q {\n url = %q\n checksum = \"sha256:%x\"\n}\n", path, url, sha256.Sum256(content))
}

// failureOf applies a job that must fail, and returns what apply said.
func (a *agent) failureOf(name, settings string) string {
	a.t.Helper()
	r := a.try("apply", writeWorkload(a.t, "job %q {\n%s\n}", name, settings))
	if r.Code == 0 {
		a.t.Fatalf("job %s should have failed: %s", name, r)
	}
	return r.Stdout + r.Stderr
}

func TestArtifactsAreCheckedUnpackedAndCached(t *testing.T) {
	t.Parallel()
	served := map[string][]byte{
		"/app.tar.gz": tarGzOf(t, map[string]string{"lib/a": "packed"}), "/leaves.tgz": tarGzOf(t, map[string]string{"../a": ""}),
	}
	var downloads atomic.Int32
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		downloads.Add(1)
		_, _ = w.Write(served[r.URL.Path])
	}))
	defer web.Close()
	local, forbidden := writeFile(t, "local", "on the node"), writeFile(t, "forbidden", "elsewhere")
	link := filepath.Join(filepath.Dir(local), "link")
	must(t, os.Symlink(forbidden, link))
	a := startServers(t, 1, withFlags("-allow-path", filepath.Dir(local)))[0]
	run := "command = " + showStandIn.hcl() + "\n"

	for _, name := range []string{"first", "second"} {
		a.muster("apply", writeWorkload(t, "job %q {\n command = %s\n%s%s file \"conf/inline\" { content = \"written\" }\n}",
			name, showStandIn.hcl("app/lib/a", "local", "conf/inline"),
			artifactBlock("app", web.URL+"/app.tar.gz", served["/app.tar.gz"]), artifactBlock("local", "file://"+local, []byte("on the node"))))
		must(t, cmp.Or(equal(a.muster("logs", name), "packed\non the node\nwritten\n"), equal(downloads.Load(), 1)))
	}
	must(t, cmp.Or(
		contains(a.failureOf("wrong", run+artifactBlock("app", web.URL+"/app.tar.gz", nil)), "its checksum is sha256:"),
		contains(a.failureOf("leaves", run+artifactBlock("app", web.URL+"/leaves.tgz", served["/leaves.tgz"])), `"../a" leaves its directory`),
		contains(a.failureOf("linked", run+artifactBlock("a", "file://"+link, []byte("elsewhere"))), "path escapes"),
	))
	a.muster("apply", "-detach", writeWorkload(t, "job \"waits\" {\n%s}", run+artifactBlock("a", "file://"+forbidden, []byte("elsewhere"))))
	eventually(t, "the reason", func() error { return contains(a.muster("status", "waits"), "without an -allow-path over "+forbidden) })
}

func TestASlowDownloadHoldsUpNothingAndCanBeStopped(t *testing.T) {
	t.Parallel()
	abandoned := make(chan struct{})
	web := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		<-r.Context().Done()
		close(abandoned)
	}))
	t.Cleanup(web.Close)
	a := startDev(t)
	a.muster("apply", "-detach", writeWorkload(t, "job \"slow\" {\n command = [\"a\"]\n%s}", artifactBlock("a", web.URL, nil)))
	eventually(t, "the download", func() error { return contains(a.get("/v1/containers").Body, `"starting"`, "fetching its artifacts") })
	must(t, equal(a.muster(append([]string{"run", "--"}, showStandIn.argv("=MUSTER_NODE")...)...), a.Name+"\n"))
	a.muster("stop", "slow")
	<-abandoned
}

func TestValuesFromKVAreReadWithTheSubmittersRights(t *testing.T) {
	t.Parallel()
	a := startDev(t, withKeys(keygen(t)))
	for key, value := range map[string]string{"app/password": "$(HOME) hunter2", "app/conf": "first", "other": "private"} {
		must(t, a.put("/v1/kv/"+key, value).Err)
	}
	rules, _ := json.Marshal(`queue "default" { policy = "submit" } key_prefix "app/" { policy = "read" }`)
	must(t, a.put("/v1/acl/policy", `{"Name": "app", "Rules": `+string(rules)+`}`).Err)
	var token struct{ SecretID string }
	must(t, a.put("/v1/acl/token", `{"Policies": [{"Name": "app"}]}`).decode(&token))
	admin := a.Header.Get("X-Consul-Token")
	a.useToken(token.SecretID)

	job := writeWorkload(t, `job "app" {
		command = %s
		env_kv  = { PASSWORD = "app/password" }
		file "conf" { kv = "app/conf" }
	}`, showStandIn.hcl("=PASSWORD", "conf"))
	a.muster("apply", job)
	must(t, cmp.Or(equal(a.muster("logs", "app"), "$(HOME) hunter2\nfirst\n"), contains(a.muster("apply", job), "unchanged")))
	if shown := a.get("/v1/application/app"); shown.Err != nil || strings.Contains(shown.Body, "hunter2") {
		t.Errorf("its status must not show a value: %+v", shown)
	}
	must(t, a.put("/v1/kv/app/conf", "second", "X-Consul-Token: "+admin).Err)
	a.muster("apply", job)
	must(t, cmp.Or(
		contains(a.muster("logs", "app"), "second"),
		contains(a.failureOf("nosy", "command = [\"a\"]\nenv_kv = { A = \"other\" }"), "Permission denied", `"other"`),
		contains(a.failureOf("typo", "command = [\"a\"]\nenv_kv = { A = \"app/none\" }"), `there is no key "app/none"`),
	))
}
