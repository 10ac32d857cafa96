//go:build slow

package catalog

import (
	"encoding/json"
	"net/http"
	"net/url"
	"testing"

	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestWhateverKeyCanBeWrittenCanBeReadAndDeleted(t *testing.T) {
	t.Parallel()
	dev := StartDev(t, WithoutWork)
	Must(t, dev.Put("/v1/kv/lead", "kept").Err)
	Must(t, dev.Put("/v1/kv/a/b", "kept").Err)
	for _, key := range []string{"/lead", "/", "//", "a//b", "a/./b", "x/../lead", ".", "..", "a/b//", "a b?c#d%e", "line\nbreak", "Zürich"} {
		op, err := json.Marshal([]any{map[string]any{"KV": map[string]any{"Verb": "set", "Key": key, "Value": []byte("odd")}}})
		Must(t, err)
		path := (&url.URL{Path: "/v1/kv/" + key}).EscapedPath()
		Must(t, dev.Put("/v1/txn", string(op)).Err)
		Must(t, Equal(key+" "+dev.Get(path+"?raw").Body, key+" odd"))
		Must(t, dev.Request(http.MethodDelete, path, "").Err)
		Must(t, Equal(key+" "+dev.Get("/v1/kv/?keys").Body, key+` ["a/b","lead"]`))

		Must(t, dev.Put("/v1/txn", string(op)).Err)
		Must(t, Equal(key+" "+dev.Muster("kv", "get", key), key+" odd\n"))
		dev.Muster("kv", "delete", key)
		Must(t, Equal(key+" "+dev.Get("/v1/kv/?keys").Body, key+` ["a/b","lead"]`))
	}
	Must(t, Equal(dev.Get("/v1/kv//lead?raw").Body, "kept"))
	missing := dev.Get("/v1/kv/none")
	Must(t, Equal([]any{missing.Status, missing.Header.Get("X-Muster-Error")}, []any{http.StatusNotFound, ""}))

	Must(t, dev.Put("/v1/kv/empty?flags=7", "").Err)
	before, listed := dev.Muster("kv", "export"), WriteFile(t, "keys.json", dev.Get("/v1/kv/?recurse").Body)
	dev.Muster("kv", "delete", "-recurse")
	dev.Muster("kv", "import", "@"+listed)
	Must(t, Equal(dev.Muster("kv", "export"), before))
	dev.Muster("kv", "import", `[{"key": "n/1", "flags": 3.0}, {"key": "n/2", "flags": "4"}]`)
	Must(t, Contains(dev.Get("/v1/kv/n/?recurse").Body, `"n/1","Flags":3`, `"n/2","Flags":4`))
}
