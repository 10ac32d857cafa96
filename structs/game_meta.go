package structs

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var notInMetaKey = regexp.MustCompile(`[^A-Za-z0-9_]`)

// CatalogMeta returns the meta of the game server's catalog entry, within Consul's
// rules. It takes, in this order and for as long as there is room:
//
//	claim, draining   "none", "reserved" or "allocated"; "true" or "false"
//	the template's    as they are
//	condition_NAME    "true" or "false"
//	label_KEY         its value, with "sdk_" in place of either SDK's prefix
//
// In a name, whatever is not a letter or a digit becomes "_", so that a filter
// can spell it. A key that is then too long, or taken, is left out.
func (g *GameServer) CatalogMeta(template map[string]string) map[string]string {
	meta := map[string]string{"claim": "none", "draining": strconv.FormatBool(g.Drain != nil)}
	if g.Claim != nil {
		meta["claim"] = string(g.Claim.State)
	}
	add := func(key, value string) {
		if _, taken := meta[key]; !taken && len(key) <= MaxMetaKeyBytes && len(meta) < MaxMetaPairs {
			meta[key] = value
		}
	}
	for _, key := range slices.Sorted(maps.Keys(template)) {
		add(key, template[key])
	}
	for _, c := range g.Conditions {
		add("condition_"+metaName(c.Name), strconv.FormatBool(c.True))
	}
	for _, key := range slices.Sorted(maps.Keys(g.Labels)) {
		add("label_"+metaName(key), g.Labels[key])
	}
	return meta
}

func metaName(name string) string {
	for _, prefix := range []string{CarrierKeyPrefix, AgonesKeyPrefix} {
		if rest, ok := strings.CutPrefix(name, prefix); ok {
			name = "sdk_" + rest
		}
	}
	return notInMetaKey.ReplaceAllString(name, "_")
}
