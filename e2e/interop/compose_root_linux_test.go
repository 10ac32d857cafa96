//go:build root

package interop

import (
	"cmp"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	. "github.com/muster-cluster/muster/e2e/harness"
)

// convertProject converts a directory of testdata/compose, whose files find their images at $REGISTRY.
func convertProject(t *testing.T, a *Agent, project string, images map[string]v1.Image, env ...string) (file, warnings string) {
	t.Helper()
	registry := serveImages(t, nil, images) + "/library"
	args := []string{"convert", "-memory", "128MiB", filepath.Join(ModuleRoot, "e2e/interop/testdata/compose", project, "compose.yaml")}
	if images["built:1"] != nil {
		args = append(args, "-image", "built="+registry+"/built:1")
	}
	result := Invocation{Binary: MusterBinary, Env: append(env, "REGISTRY="+registry)}.Run(t, args...)
	if result.Code != 0 {
		t.Fatal(result)
	}
	file = WriteFile(t, project+".hcl", result.Stdout)
	a.Muster("validate", file)
	return file, result.Stderr
}

func TestComposeShopFindsItsServicesByTheirBareNames(t *testing.T) {
	t.Parallel()
	postgres, _ := postgresImage(t)
	a := StartServers(t, 1)[0]
	file, warnings := convertProject(t, a, "shop", map[string]v1.Image{"postgres:17": postgres, "nginx:1": nginxImage(t), "built:1": nginxImage(t)})
	Must(t, Contains(warnings, "built: build is not carried over", "shop_db: it is named shop-db"))
	a.Muster("apply", file)
	Must(t, Contains(a.Muster("logs", "migrate"), "1 product"))

	reply, err := http.Get("http://" + addressOf(a.AwaitReady("front", 1)[0], "tcp-8080"))
	Must(t, err)
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	Must(t, cmp.Or(err, Equal(string(body), a.AwaitReady("built", 1)[0].ID)))

	a.Muster("restart", "shop-db")
	Must(t, Equal(a.Muster("exec", a.AwaitReady("shop-db", 1)[0].ID, "--", "psql", "-U", "postgres", "-XAtc", "table products"), "anvil\n"))
}

func TestComposeWorkersGetTheirTextAndSettingsUnchanged(t *testing.T) {
	t.Parallel()
	a, dir := startStockNode(t)
	Must(t, os.Chmod(dir, 0o777))
	images := map[string]v1.Image{"redis:8": redisImage(t), "shell:1": ShellImage(t, ProgramsLayer(t, "redis-cli", "grep"))}
	file, _ := convertProject(t, a, "workers", images, "SHARED="+dir)
	a.Muster("apply", file)
	workers := a.AwaitReady("worker", 2)
	Must(t, Equal(a.Muster("exec", workers[0].ID, "--", "redis-cli", "-h", "cache", "get", "starts"), "2\n"))

	const text = "${HOME} $${HOME} %{if} $(HOME) $$(HOME) \"a\" 'b' \\n\nsecond  \n"
	for _, c := range workers {
		Must(t, Equal(ReadText(filepath.Join(dir, c.ID)), strings.Join([]string{text, text, text, "from .env", "$(kept)", "33", "/work", "CapBnd:\t0000000000000000\n"}, "|")))
	}
	a.Muster("stop", "worker")
	endsCleanly(t, a, workers[0], "asked by SIGUSR1")
}

func TestComposeSecretReachesItsContainerAndNotTheFile(t *testing.T) {
	t.Parallel()
	const value = "planted-in-a-variable"
	a := StartServers(t, 1)[0]
	file, warnings := convertProject(t, a, "vault", map[string]v1.Image{"shell:1": ShellImage(t)}, "TOKEN="+value)
	Must(t, Equal(strings.Contains(ReadText(file)+warnings, "planted"), false))

	// The commands are run as they were printed.
	bin := OpenDir(t, Sandbox(t), "bin")
	Must(t, os.Symlink(MusterBinary, bin+"/muster"))
	shell := Invocation{Binary: "sh", Env: []string{"PATH=" + PathWith(bin), "TOKEN=" + value, "MUSTER_HTTP_ADDR=" + a.HTTPAddr()}}
	for line := range strings.Lines(warnings) {
		if _, command, ok := strings.Cut(line, " first: "); ok {
			shell.OK(t, "-c", command)
		}
	}
	a.Muster("apply", file)
	Must(t, Equal(a.Muster("exec", a.AwaitReady("app", 1)[0].ID, "--", "cat", "/run/secrets/password", "/etc/token"), "planted-in-a-file\n"+value))
}
