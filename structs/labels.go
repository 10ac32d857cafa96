package structs

import (
	"maps"
	"slices"
	"strings"
	"unicode"
)

// validateLabels checks the labels of a queue or an application, which mean nothing to muster.
func validateLabels(labels map[string]string) error {
	at := Field{"labels"}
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
