package api_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"reflect"
	"testing"

	"github.com/muster-cluster/muster/api"
	"github.com/muster-cluster/muster/internal/testutil"
	"github.com/muster-cluster/muster/structs"
)

// The command line and the agent turn one Spec into the other through JSON,
// which drops without a word any field that only one of them has.
func TestSpecsHaveOneJSONForm(t *testing.T) {
	t.Run("from structs", roundTrip[structs.Spec, api.Spec])
	t.Run("from api", roundTrip[api.Spec, structs.Spec])
}

func roundTrip[From, Via any](t *testing.T) {
	var (
		sent, returned From
		via            Via
		serial         int
	)
	fill(t, reflect.ValueOf(&sent).Elem(), &serial)
	before := recode(t, sent, &via)
	after := recode(t, via, &returned)
	if !reflect.DeepEqual(sent, returned) {
		t.Errorf("%T lost something on its way through %T:\nbefore: %s\nafter:  %s", sent, via, before, after)
	}
}

func recode[From, To any](t *testing.T, from From, to *To) []byte {
	t.Helper()
	encoded, err := json.Marshal(from)
	if err == nil {
		err = json.Unmarshal(encoded, to)
	}
	if err != nil {
		t.Fatalf("%T to %T: %v", from, *to, err)
	}
	return encoded
}

// fill gives a value of its own to everything in v that is not marked as having no JSON form.
func fill(t *testing.T, v reflect.Value, serial *int) {
	switch *serial++; {
	case v.Kind() == reflect.Struct:
		for i := range v.NumField() {
			if v.Type().Field(i).Tag.Get("json") != "-" {
				fill(t, v.Field(i), serial)
			}
		}
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(t, v.Elem(), serial)
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(t, v.Index(0), serial)
	case v.Kind() == reflect.Map:
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		fill(t, key, serial)
		fill(t, value, serial)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, value)
	case v.Kind() == reflect.String:
		v.SetString(structs.Percent(*serial).String()) // the client has a percentage as any text
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	case v.CanInt(), v.CanUint(), v.CanFloat():
		v.Set(reflect.ValueOf(*serial).Convert(v.Type()))
	default:
		t.Fatalf("fill does not know how to make a %s", v.Type())
	}
}

func TestOnlyAnAgentsOwn404MeansMissing(t *testing.T) {
	for name, tc := range map[string]struct {
		header http.Header
		want   api.Code
	}{
		"a proxy's":     {nil, api.Internal},
		"marked":        {http.Header{"X-Muster-Error": {"not-found"}}, api.NotFound},
		"with an index": {http.Header{"X-Consul-Index": {"7"}}, api.NotFound},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			for name, values := range tc.header {
				w.Header().Set(name, values[0])
			}
			http.NotFound(w, r)
		}))
		t.Cleanup(server.Close)
		client, err := api.New(api.Config{Address: server.URL})
		testutil.Must(t, err)
		if _, _, err := client.Definition(t.Context(), "web", api.Query{}); api.CodeOf(err) != tc.want {
			t.Errorf("%s: got %q (%v), want %q", name, api.CodeOf(err), err, tc.want)
		}
	}
}
