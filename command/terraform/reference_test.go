package terraform

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/zclconf/go-cty/cty"

	"github.com/muster-cluster/muster/internal/testutil"
	"github.com/muster-cluster/muster/structs"
)

var rewrite = flag.Bool("rewrite", false, "write the manual's reference anew")

const referencePath = "../../website/terraform-reference.md"

func TestReferenceIsCurrent(t *testing.T) {
	page := &strings.Builder{}
	page.WriteString("# Terraform reference\n\n<!-- Written by `go test ./command/terraform -run Reference -rewrite`. -->\n\n" +
		"These are the schemas of the [provider and the provisioner](terraform.md). `port.name` is `name` in a `port` block.\n")
	writeSection(page, `provider "muster"`, "", connectionFields())
	writeSection(page, `provider_meta "muster"`, "", metaFields())
	for _, k := range kinds() {
		writeSection(page, fmt.Sprintf("resource %q", typePrefix+k.name), k.about, k.fields)
	}
	for _, s := range sources() {
		writeSection(page, fmt.Sprintf("data %q", typePrefix+s.name), s.about, s.fields)
	}
	writeSection(page, `provisioner "muster"`, "The settings before `node` are those of a [job](workloads.md).", newOneOff().fields())
	if *rewrite {
		testutil.Must(t, os.WriteFile(referencePath, []byte(page.String()), 0o644))
	}
	if written, _ := os.ReadFile(referencePath); string(written) != page.String() {
		t.Errorf("%s is not current; run `go test ./command/terraform -run Reference -rewrite`", referencePath)
	}
}

func writeSection(page *strings.Builder, title, about string, fs fields) {
	fmt.Fprintf(page, "\n## %s\n\n", strings.TrimSpace(title+"\n\n"+about))
	page.WriteString("| Name | Type | Use | Meaning |\n|---|---|---|---|\n")
	writeRows(page, "", fs)
}

func writeRows(page *strings.Builder, prefix string, fs fields) {
	for _, f := range fs {
		var use []string
		for word, applies := range map[string]bool{"required": f.required, "read-only": f.readOnly(), "replaces": f.fixed, "sensitive": f.sensitive} {
			if applies {
				use = append(use, word)
			}
		}
		slices.Sort(use)
		fmt.Fprintf(page, "| `%s%s` | %s | %s | %s |\n", prefix, f.name, typeName(f), strings.Join(use, ", "), f.about)
		writeRows(page, prefix+f.name+".", f.inner)
		if f.inner == nil && f.of.IsListType() && f.of.ElementType().IsObjectType() {
			types := f.of.ElementType().AttributeTypes()
			writeRows(page, f.name+"[*].", structs.Each(sortedKeys(types), func(name string) field { return field{name: name, of: types[name], role: output} }))
		}
	}
}

func typeName(f field) string {
	switch {
	case f.repeated:
		return "blocks"
	case f.inner != nil:
		return "block"
	case f.of == cty.DynamicPseudoType:
		return "string or object"
	}
	return f.of.FriendlyName()
}
