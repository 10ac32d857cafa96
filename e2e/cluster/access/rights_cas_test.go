package access

import (
	"cmp"
	"fmt"
	"net/http"
	"testing"

	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestRightsAreCheckedAndSet(t *testing.T) {
	t.Parallel()
	a := StartDev(t, WithKeys(Keygen(t)))
	for _, kind := range []string{"policy", "role", "token"} {
		body := func(description string) string {
			if kind == "token" {
				return fmt.Sprintf(`{"Description": %q, "ModifyIndex": 1}`, description)
			}
			return fmt.Sprintf(`{"Name": "web", "Description": %q, "ModifyIndex": 1}`, description)
		}
		var made struct {
			ID, AccessorID string
			ModifyIndex    uint64
		}
		Must(t, a.Put("/v1/acl/"+kind, body("first")).Decode(&made))
		path := "/v1/acl/" + kind + "/" + cmp.Or(made.ID, made.AccessorID)
		atFirst := fmt.Sprint(path, "?cas=", made.ModifyIndex)
		Must(t, cmp.Or(
			Equal(a.Put(path+"?cas=0", body("lost")).Status, http.StatusConflict),
			Equal(a.Put(path+"?cas=soon", body("lost")).Status, http.StatusBadRequest),
			Equal(a.Put(atFirst, body("second")).Status, http.StatusOK),
			Contains(a.Put(atFirst, body("lost")).Body, "index is stale"),
			Contains(a.Get(path).Body, "second"),
			// As in Consul, the index in the body counts for nothing.
			Contains(a.Put(path, body("third")).Body, "third"),
			Equal(a.Request(http.MethodDelete, path, "").Status, http.StatusOK),
			Equal(a.Put(atFirst, body("lost")).Status, http.StatusConflict),
			Equal(a.Get(path).Header.Get("X-Muster-Error"), "not-found"),
		))
	}
}
