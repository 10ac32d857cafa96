//go:build root

package config

import (
	"slices"
	"strings"
	"testing"

	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestAnImageGetsItsInputsAndNoneReachesTheDisk(t *testing.T) {
	t.Parallel()
	const password = "planted-5d1a77c3"
	a, registry := StartImageNode(t), StartRegistry(t)
	image := strings.Replace(registry.Push("app:1", ShellImage(t)), `image_auth_kv = "login"`, `image_auth_secret = "login"`, 1)
	Must(t, Contains(image, "image_auth_secret"))
	a.Muster("secret", "put", "login", strings.TrimSpace(a.Muster("kv", "get", "login")))
	a.Muster("kv", "delete", "login")
	a.Muster("secret", "put", "db", password)
	a.Muster("apply", WriteWorkload(t, `fleet "app" {
		%s%s
		user       = "33"
		env_secret = { PASSWORD = "db" }
		file "/etc/app/password" { secret = "db" }
		template "/etc/app/conf" {
			content   = "{{ secret \"db\" }}"
			on_change = "SIGUSR1"
		}
		sidecar "once" { %s }
	}`, image, Script("trap 'echo told' USR1; trap exit TERM; while :; do sleep 600 & wait; done"), strings.TrimSpace(Script("[ -e /muster/ran ] && echo again && sleep 600; echo >/muster/ran"))))
	awaitOutput(t, a, "logs -task once app", "again")
	for _, task := range [][]string{nil, {"-task", "once"}} {
		read := slices.Concat([]string{"exec"}, task, []string{"app", "--", "sh", "-c", "echo $PASSWORD; cat /etc/app/password /etc/app/conf"})
		Must(t, Equal(a.Muster(read...), password+"\n"+password+password))
	}
	Must(t, Equal(filesWith(t, password, a.DataDir+"/work"), nil))

	link := strings.TrimSpace(a.Muster("exec", "app", "--", "sh", "-c", "cd /run/muster-inputs-*/files 2>/dev/null || cd /dev/shm/muster-inputs-*/files; pwd"))
	Must(t, Contains(a.Refuses("run", "--", "sh", "-c", "cat "+link+"/*conf || ls "+link), "Permission denied"))
	a.Muster("secret", "put", "db", "changed")
	awaitOutput(t, a, "logs app", "told")
	Must(t, Equal(a.Muster("exec", "app", "--", "cat", "/etc/app/password", "/etc/app/conf"), password+"changed"))
}
