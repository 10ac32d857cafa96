package registry

import (
	"cmp"
	"net/http"
	"testing"

	"github.com/muster-cluster/muster/structs"
)

// redirecting stands for the network: it sends the registry's callers on, and answers for any other host.
type redirecting struct{ to string }

func (r redirecting) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL.Scheme == "https" && req.URL.Host == "registry.example" {
		return &http.Response{StatusCode: http.StatusTemporaryRedirect, Header: http.Header{"Location": {r.to}}, Body: http.NoBody, Request: req}, nil
	}
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody, Request: req}, nil
}

func TestOnlyABlobMayComeFromAPlainStore(t *testing.T) {
	const blob, manifest = "https://registry.example/v2/app/blobs/sha256:1", "https://registry.example/v2/blobs/manifests/1"
	for pair, allowed := range map[[2]string]bool{
		{blob, "https://10.0.0.5/signed"}:       true,
		{blob, "http://10.0.0.5:9000/signed"}:   true,
		{blob, "http://registry.example/other"}: false,
		{manifest, "https://10.0.0.5/signed"}:   true,
		{manifest, "http://10.0.0.5/signed"}:    false,
		{manifest, "http://localhost/other"}:    false,
		{"http://10.0.0.5/v2/app/blobs/1", ""}:  false,
	} {
		req, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, pair[0], nil)
		resp, err := (&http.Client{Transport: encrypted{redirecting{pair[1]}}, CheckRedirect: checkRedirect}).Do(req)
		if err == nil {
			resp.Body.Close()
		}
		if (err == nil) != allowed {
			t.Errorf("%s to %s: got %v, want allowed to be %t", pair[0], pair[1], err, allowed)
		}
	}
}

func TestMirrorsAndHelpersGoByWholeParts(t *testing.T) {
	s := Settings{helpers: []rule{{"example.com/team", "team"}, {"example.com/team/db", "db"}, {"mirror.example", "own"}}}
	if err := cmp.Or(s.AddMirror("docker.io=mirror.example/hub"), s.AddMirror("quay.io/org=mirror.example/org")); err != nil {
		t.Fatal(err)
	}
	for image, want := range map[string]string{
		"nginx":                      "index.docker.io/library/nginx mirror.example/hub/library/nginx=own",
		"quay.io/org/app:1":          "quay.io/org/app mirror.example/org/app=own",
		"quay.io/organ/app":          "quay.io/organ/app",
		"example.com/team/app":       "example.com/team/app example.com/team/app=team",
		"example.com/team/db":        "example.com/team/db example.com/team/db=db",
		"example.com/teams/app":      "example.com/teams/app",
		"example.com/team/../secret": "",
	} {
		got := ""
		if r, err := s.Open(&structs.Template{Image: image}, nil); err == nil {
			got = r.Access()
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", image, got, want)
		}
	}
}
