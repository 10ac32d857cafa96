//go:build slow

package config

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/muster-cluster/muster/e2e/harness"
)

const planted = "planted-0f9c2b7e"

func TestAPlantedSecretIsInNoFileAndNoStrangersReply(t *testing.T) {
	t.Parallel()
	keys := WithKeys(Keygen(t))
	server := StartServers(t, 1, keys, WithoutWork, WithFlags("-log-level=debug"))[0]
	node := StartClient(t, []*Agent{server}, keys, WithFlags("-log-level=debug"))
	node.Muster("secret", "put", "shop/db", "@"+WriteFile(t, "password", "\ufeff"+planted+"\r\n"))
	node.Muster("kv", "put", "control", "control-value")
	server.Muster("acl", "policy", "create", "-name", "shop", "-rules", `secret_prefix "shop/" { policy = "read" }`)
	file := WriteWorkload(t, `fleet "shop" {
		%s
		policies   = ["shop"]
		env_secret = { PASSWORD = "shop/db" }
		file "conf/password" { secret = "shop/db" }
		template "url" { content = "postgres://{{ secret \"shop/db\" }}" }
		check "up" { command = ["sh", "-c", "test $PASSWORD = $(cat conf/password)"] }
	}`, serving("true"))
	node.Muster("apply", file)
	node.Restart()
	c := node.AwaitReady("shop", 1)[0]
	Eventually(t, "the three copies", func() error {
		return Equal(node.Try("exec", "shop", "--", "sh", "-c", "echo $PASSWORD $(cat conf/password url)").Stdout, planted+" "+planted+"postgres://"+planted+"\n")
	})

	packed, err := gzip.NewReader(strings.NewReader(ReadText(server.SaveSnapshot())))
	Must(t, err)
	backup, err := io.ReadAll(packed)
	Must(t, err)
	Must(t, cmp.Or(Equal(bytes.Contains(backup, []byte("control-value")), true), Equal(bytes.Contains(backup, []byte(planted)), false)))
	Must(t, Equal(len(filesWith(t, "control-value", server.DataDir)) > 0, true))
	Must(t, Equal(filesWith(t, planted, server.DataDir, node.DataDir, server.Stderr, node.Stderr), nil))

	admin := node.As(server.NewToken("eve", `queue_prefix "" { policy = "admin" }
		service_prefix "" { policy = "write" }
		node_prefix "" { policy = "read" }
		audit = "read"`).SecretID)
	for _, command := range []string{"secret get shop/db", "secret list", "exec shop -- env", "cp shop: -", "apply " + file, "plan " + file} {
		Must(t, Contains(admin.Fails(t, strings.Fields(command)...), "lacks permission 'secret:read'"))
	}
	for _, command := range []string{"status -json shop", "why shop", "revisions shop 1 1", "logs shop", "audit -json"} {
		Must(t, Equal(strings.Contains(admin.OK(t, strings.Fields(command)...), planted), false))
	}

	link := strings.TrimSpace(node.Muster("exec", "shop", "--", "readlink", "url"))
	Must(t, Contains(node.Refuses("secret", "delete", "shop/db"), `used by fleet "shop"`))
	node.Muster("stop", "shop")
	node.AwaitContainer(c.ID, "ended", IsEnded)
	Eventually(t, "its files in memory to go", func() error {
		_, err := os.Stat(filepath.Dir(filepath.Dir(link)))
		return Equal(errors.Is(err, fs.ErrNotExist), true)
	})
}

func TestARollbackRunsWithTheNewPassword(t *testing.T) {
	t.Parallel()
	a := StartDev(t)
	fleet := func(version string) string {
		return WriteWorkload(t, "fleet \"app\" {\nenv_secret = { PASSWORD = \"db\" }\nupdate { min_uptime = \"0s\" }\n%s}", serving("echo "+version+" $PASSWORD"))
	}
	Must(t, Contains(a.Refuses("plan", fleet("v1")), `there is no secret "db"`))
	Must(t, Contains(a.Try("secret", "put", "db", "old").String(), "unencrypted"))
	a.Muster("apply", fleet("v1"))
	a.Muster("apply", fleet("v2"))
	a.Muster("secret", "put", "db", "old")
	Must(t, Equal(strings.Contains(a.Muster("status", "app"), "older"), false))
	a.Muster("secret", "put", "db", "new")
	awaitOutput(t, a, "status app", "1 container started with an older value", "older secret")
	Must(t, Contains(a.Muster("apply", fleet("v2")), "unchanged"))
	a.Muster("rollback", "-wait", "app")
	awaitOutput(t, a, "logs app", "v1 new")
	Eventually(t, "no older value", func() error { return Equal(strings.Contains(a.Muster("status", "app"), "older"), false) })

	a.Muster("secret", "delete", "-force", "db")
	a.Muster("restart", "app")
	awaitOutput(t, a, "why app", `waiting for its secrets: there is no secret "db"`)
	a.Muster("secret", "put", "db", "newest")
	awaitOutput(t, a, "logs app", "v1 newest")
}

func TestSecretsSurviveARotationAndMoveToAnotherCluster(t *testing.T) {
	t.Parallel()
	first := Keygen(t)
	a, keys := StartServers(t, 1, WithKeys(first), WithoutWork)[0], first
	a.Muster("secret", "put", "db", planted)
	before := a.SaveSnapshot()
	for range 3 {
		keys = Keygen(t, "-rotate", keys.Path("server.key"))
		a.InstallKeys(keys)
		a.Muster("reload")
		a.UseToken(keys.Token())
		Must(t, Equal(a.Muster("secret", "get", "db"), planted))
	}
	a.Muster("snapshot", "restore", before)
	Must(t, Equal(a.Muster("secret", "get", "db"), planted))
	after := a.SaveSnapshot()

	other := StartServers(t, 1, WithKeys(Keygen(t)), WithoutWork)[0]
	Must(t, Contains(other.Refuses("snapshot", "restore", "-old-key", first.Path("server.key"), after), "cannot open 1 secret", "\n  db"))
	Must(t, cmp.Or(Contains(other.Muster("secret", "list"), "another cluster's key"), Contains(other.Refuses("secret", "get", "db"), "secret unseal")))
	other.Muster("secret", "unseal", keys.Path("server.key"))
	Must(t, Equal(other.Muster("secret", "get", "db"), planted))
	other.Muster("snapshot", "restore", "-old-key", keys.Path("server.key"), before)
	Must(t, Equal(other.Muster("secret", "get", "db"), planted))
}

func TestAContainersTokenHasItsPoliciesAndEndsWithIt(t *testing.T) {
	t.Parallel()
	_, a := StartKeyed(t)
	const own = `key_prefix "app/" { policy = "write" }`
	a.Muster("acl", "policy", "create", "-name", "app", "-rules", own)
	fleet := func(policy string) string {
		return WriteWorkload(t, "fleet \"app\" {\npolicies = [%q]\n%s}", policy, serving("true"))
	}
	ann := a.As(a.NewToken("ann", team+own).SecretID)
	Must(t, Contains(a.As(a.NewToken("bob", team).SecretID).Fails(t, "apply", fleet("app")), "lacks permission 'key:write'", "app/"))
	Must(t, cmp.Or(Contains(ann.Fails(t, "apply", fleet("global-management")), "lacks permission"), Contains(ann.Fails(t, "apply", fleet("ap")), "there is no policy")))
	ann.OK(t, "apply", fleet("app"))

	secret := ann.OK(t, "exec", "app", "--", "sh", "-c", "cat $MUSTER_TOKEN_FILE")
	container := a.As(secret)
	container.OK(t, "kv", "put", "app/x", "1")
	Must(t, Contains(container.Fails(t, "kv", "put", "other", "1"), "Permission denied"))
	Must(t, Equal(a.Get("/v1/kv/app/x", Sending(secret+"0")).Status, http.StatusForbidden))
	index, blocked := a.Get("/v1/kv/app/x").Index(), make(chan Reply, 1)
	go func() { blocked <- a.Get(fmt.Sprintf("/v1/kv/app/x?index=%d", index), Sending(secret)) }()
	ann.OK(t, "stop", "app")
	Must(t, Equal((<-blocked).Status, http.StatusForbidden))
	awaitOutput(t, a, "audit -user application:app", "key set other", "denied")
}

func TestNoSecretIsTakenByAnotherRevision(t *testing.T) {
	t.Parallel()
	_, a := StartKeyed(t)
	a.Muster("secret", "put", "db", planted)
	fleet := func(settings string) string {
		return WriteWorkload(t, "fleet \"app\" {\nshutdown_delay = \"0s\"\nupdate { min_uptime = \"0s\" }\n%s\n%s}", settings, serving("echo $PASSWORD"))
	}
	a.Muster("apply", fleet(`env_secret = { PASSWORD = "db" }`))
	boss := a.As(a.NewToken("boss", strings.Replace(team, "submit", "admin", 1)).SecretID)
	Must(t, Contains(boss.Fails(t, "apply", fleet("")), "'secret:read'", "revision 1, which still runs"))
	a.Muster("apply", fleet(""))
	Must(t, Contains(boss.Fails(t, "rollback", "app"), "'secret:read'"))
}

func TestNoFailureToStartShowsASecret(t *testing.T) {
	t.Parallel()
	a := StartDev(t)
	a.Muster("secret", "put", "db", planted)
	a.Muster("apply", "-detach", WriteWorkload(t, `job "one" {
		command    = ["redis-cli -a $(PW) ping"]
		env_secret = { PW = "db" }
	}
	fleet "two" {
		env_secret = { PW = "db" }
		check "up" { command = ["$(PW)"] }
		%s
	}`, serving("true")))
	for _, name := range []string{"one", "two"} {
		awaitOutput(t, a, "why "+name, "has a secret in it")
		Must(t, Equal(strings.Contains(a.Muster("status", "-json", name), planted), false))
	}
}

func TestASecretOfAJobThatIsSubmittedIsNotDeleted(t *testing.T) {
	t.Parallel()
	a := StartDev(t, WithoutWork)
	a.Muster("secret", "put", "db", planted)
	a.Muster("apply", WriteWorkload(t, `job "etl" {
		command    = ["true"]
		parameters = { DAY = "1" }
		env_secret = { PASSWORD = "db" }
	}`))
	Must(t, Contains(a.Refuses("secret", "delete", "db"), `used by job "etl"`))
}
