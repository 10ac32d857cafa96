package access

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"

	. "github.com/muster-cluster/muster/e2e/harness"
)

// keyLoad writes through one agent, and reads each write back over HTTPS.
type keyLoad struct {
	*Agent
	writes atomic.Int64
}

// run uses the token and the ca.pem that an operator would have at each moment.
func (l *keyLoad) run(ctx context.Context, operator *atomic.Pointer[KeyDir]) error {
	for ctx.Err() == nil {
		keys, value := *operator.Load(), strconv.FormatInt(l.writes.Load(), 10)
		path := "/v1/kv/" + l.Name + "/" + value
		if err := Fetch(l.T.Context(), http.MethodPut, "http://"+l.HTTPAddr()+path, value, http.Header{"X-Consul-Token": {keys.Token()}}).Err; err != nil {
			return err
		}
		r := l.GetHTTPS(keys.Trust(""), path+"?raw", keys.Token())
		if err := cmp.Or(r.Err, Equal(r.Body, value)); err != nil {
			return fmt.Errorf("read %s: %w", path, err)
		}
		l.writes.Add(1)
	}
	return nil
}

func TestReloadKeepsTheOldKeysIfTheNewAreWrong(t *testing.T) {
	t.Parallel()
	keys := Keygen(t)
	server := StartDev(t, WithKeys(keys), WithoutWork)
	client := StartClient(t, []*Agent{server}, WithKeys(keys), WithoutWork)
	added := Keygen(t, "-rotate", keys.Path("server.key"))

	client.InstallKeys(Keygen(t, "-rotate", added.Path("server.key")))
	Must(t, Contains(client.Refuses("reload"), "would cut this agent off", server.Name))
	Must(t, os.WriteFile(client.KeyFile(), nil, 0o600))
	Must(t, Contains(client.Refuses("reload"), "not a key file"))
	Must(t, client.Put("/v1/kv/still", "here").Err)

	client.InstallKeys(added)
	client.Signal(syscall.SIGHUP)
	Eventually(t, "the reload", func() error { return Contains(client.Log(), "using new keys") })
}

func TestReloadKeepsTheOldKeysIfAServiceIsWrong(t *testing.T) {
	t.Parallel()
	keys, file := Keygen(t), WriteFile(t, "agent.hcl", "")
	dev := StartDev(t, WithKeys(keys), WithoutWork, WithFlags("-config-file", file))
	before := dev.Muster("members", "-json")

	dev.InstallKeys(Keygen(t, "-rotate", keys.Path("server.key")))
	Must(t, os.WriteFile(file, []byte(`check { name = "c", ttl = "1m", service_id = "absent" }`), 0o600))
	Must(t, Contains(dev.Refuses("reload"), `"absent"`))
	Must(t, Equal(dev.Muster("members", "-json"), before))
}
