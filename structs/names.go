package structs

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/agext/levenshtein"
)

// Limits on names and metadata.
const (
	MaxNameBytes      = 512
	MaxMetaPairs      = 64
	MaxMetaKeyBytes   = 128
	MaxMetaValueBytes = 512
)

const (
	labelRule    = "use 1 to 63 lower-case letters, digits and inner hyphens"
	partNameRule = labelRule + " or underscores"
)

var (
	dnsLabel = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$`)
	// partName matches the name of a port or a check, which DNS never sees.
	partName = regexp.MustCompile(`^[a-z0-9]([a-z0-9_-]{0,61}[a-z0-9])?$`)
	metaKey  = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)
)

// Fold returns the form in which node and service names are compared. DNS
// ignores case, so they do too.
func Fold(name string) string { return strings.ToLower(name) }

// keyword returns the stored form of a setting that is one of a few words, whose case does not matter.
func keyword[T ~string](given, byDefault T) T {
	return cmp.Or(T(strings.ToLower(string(given))), byDefault)
}

// DidYouMean returns a sentence that suggests the nearest of the valid names,
// with a leading space, or "" if none is near.
func DidYouMean(given string, valid []string) string {
	if len(given) > MaxNameBytes {
		return ""
	}
	best, bestDistance := "", min(3, len(given)/3+1)+1
	for _, name := range valid {
		if d := levenshtein.Distance(Fold(given), Fold(name), nil); d < bestDistance && d <= (len(name)+1)/2 {
			best, bestDistance = name, d
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf(" Did you mean %q?", best)
}

// ValidateName checks a name in the catalog. The store joins names with NUL to
// make its keys, so control characters are out.
func ValidateName(what, name string) error {
	switch {
	case name == "":
		return Errorf(Invalid, "Must provide %s", what)
	case len(name) > MaxNameBytes:
		return Errorf(Invalid, "%s is %d bytes long; the limit is %d", what, len(name), MaxNameBytes)
	case !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl):
		return Errorf(Invalid, "%s %q must be UTF-8 without control characters", what, name)
	}
	return nil
}

// ValidateMeta checks the metadata of a node or a service.
func ValidateMeta(what string, meta map[string]string) error {
	if len(meta) > MaxMetaPairs {
		return Errorf(Invalid, "%s has %d pairs; the limit is %d", what, len(meta), MaxMetaPairs)
	}
	for _, key := range slices.Sorted(maps.Keys(meta)) {
		switch {
		case len(key) > MaxMetaKeyBytes || !metaKey.MatchString(key):
			return Errorf(Invalid, "%s key %q is not valid; use 1 to %d letters, digits, '-' and '_'", what, key, MaxMetaKeyBytes)
		case len(meta[key]) > MaxMetaValueBytes:
			return Errorf(Invalid, "%s value of %q is %d bytes long; the limit is %d", what, key, len(meta[key]), MaxMetaValueBytes)
		}
	}
	return nil
}

// Tenancy is where Consul Enterprise and cluster peering would put a record.
// Only the default place can be written, so these fields are never stored.
type Tenancy struct {
	Namespace string `codec:"-" json:",omitempty"`
	Partition string `codec:"-" json:",omitempty"`
	PeerName  string `codec:"-" json:",omitempty"`
}

// Validate refuses, by name, any place but the default.
func (t Tenancy) Validate() error {
	switch {
	case t.Namespace != "" && t.Namespace != "default":
		return Errorf(Invalid, `namespace %q is not served: muster has only the "default" namespace`, t.Namespace)
	case t.Partition != "" && t.Partition != "default":
		return Errorf(Invalid, `partition %q is not served: muster has only the "default" partition`, t.Partition)
	case t.PeerName != "":
		return Errorf(Invalid, "peer %q is not served here: only a peer's exported services can be read, and nothing of it can be written", t.PeerName)
	}
	return nil
}

// ValidateDatacenter refuses, by name, any datacenter but the cluster's own, for which "" also stands.
func ValidateDatacenter(asked, own string) error {
	if asked != "" && Fold(asked) != Fold(own) {
		return Errorf(Invalid, "datacenter %q is not served here: this cluster is %q, and of a peer it reads only the exported services", asked, own)
	}
	return nil
}

// Plural returns "1 node" or "3 nodes".
func Plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// validateLabels checks the labels of a queue or an application, which mean nothing to muster.
func validateLabels(labels map[string]string) error {
	at := FieldPath{"labels"}
	if len(labels) > MaxMetaPairs {
		return at.Refuse("there are %d; the limit is %d", len(labels), MaxMetaPairs)
	}
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		switch value := labels[key]; {
		case key == "" || len(key) > MaxMetaKeyBytes:
			return at.Refuse("%.200q cannot name a label; use 1 to %d bytes", key, MaxMetaKeyBytes)
		case len(value) > MaxMetaValueBytes:
			return at.Refuse("the value of %q is %d bytes long; the limit is %d", key, len(value), MaxMetaValueBytes)
		case strings.ContainsFunc(key+value, unicode.IsControl):
			return at.Refuse("%q or its value holds a control character; keep to one line of text", key)
		}
	}
	return nil
}
