package structs

import "testing"

func TestAnOfferSaysWhatItLacks(t *testing.T) {
	offer := Fingerprint{Allows: Allowance{Images: true, Users: []string{"www"}, ImageUsers: []string{"root"}, Paths: Roots{"/srv/data"}}}
	for name, tc := range map[string]struct {
		offer   Fingerprint
		demands Demands
		want    Refusal
	}{
		"nothing special":     {Fingerprint{}, Demands{}, Fits},
		"full disk":           {Fingerprint{Disk: RefusedDiskFull}, Demands{}, RefusedDiskFull},
		"no runtime":          {Fingerprint{}, Demands{Image: true}, RefusedImages},
		"root in an image":    {offer, Demands{Image: true, User: "root"}, Fits},
		"root on the machine": {offer, Demands{User: "root"}, "without -allow-user root"},
		"other image user":    {offer, Demands{Image: true, User: "www"}, "without -allow-image-user www"},
		"allowed paths":       {offer, Demands{Paths: []string{"/srv/data", "/srv/data/a"}}, Fits},
		"longer name":         {offer, Demands{Paths: []string{"/srv/database"}}, "without an -allow-path over /srv/database"},
	} {
		if got := tc.offer.Lacks(tc.demands); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}
