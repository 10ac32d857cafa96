package workload

import (
	"regexp"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

const manualURL = "https://github.com/muster-cluster/muster/blob/main/website/"

// ownBlock finds what an agent's config file never has. A plain value of such a name is metadata.
var ownBlock = regexp.MustCompile(`(?m)^[\s{]*((fleet|job|queue)(\s+\w|\s*["{])|"(fleet|job|queue)"\s*:\s*[{\[])`)

// declaration finds variables and locals, which may have a file to themselves. Other systems' files have them too.
var declaration = regexp.MustCompile(`(?m)^\s*(variable\s+["\w]|locals\s*\{)|^[\s{]*"(variable|locals)"\s*:\s*[{\[]`)

// foreignFormat is another system's way to describe work.
type foreignFormat struct {
	what, guide string
	matches     func(text []byte) bool
}

var foreignFormats = []foreignFormat{
	{"a Nomad job", "from-nomad.md", hasTaskBlock},
	{"a Nomad job", "from-nomad.md", matching(`"TaskGroups"\s*:|(?s)"job"\s*:.*"task"\s*:.*"driver"\s*:`)},
	{"an Agones manifest", "from-agones.md", foreignOnly(`apiVersion"?\s*:\s*["']?([\w.]+\.)?agones\.dev/`)},
	{"a Carrier manifest", "games.md", foreignOnly(`apiVersion"?\s*:\s*["']?carrier\.ocgi\.dev/`)},
	{"a Kubernetes manifest", "workloads.md", foreignOnly(`(?m)^[\s{-]*"?apiVersion"?\s*:`)},
	{"a Compose file (`muster convert` translates it)", "from-compose.md", foreignOnly(`(?m)^["']?services["']?\s*:\s*([#&].*)?$|"services"\s*:\s*\{\s*"[^"]+"\s*:\s*\{[^}]*"(image|build)"\s*:`)},
	{"a Terraform module", "terraform.md", foreignOnly(`(?m)^resource\s+"muster_`)},
}

func matching(pattern string) func([]byte) bool { return regexp.MustCompile(pattern).Match }

// foreignOnly passes over a workload file, which may hold any text as the content of a file.
func foreignOnly(pattern string) func([]byte) bool {
	matches := matching(pattern)
	return func(text []byte) bool { return matches(text) && !ownBlock.Match(text) }
}

// hasTaskBlock goes by tokens, since Nomad's files have job blocks too, and a comment or a string proves nothing.
func hasTaskBlock(text []byte) bool {
	tokens, _ := hclsyntax.LexConfig(text, "", hcl.InitialPos) // what could be read will do
	inJob := false
	for i, token := range tokens[:len(tokens)-1] {
		if next := tokens[i+1].Type; token.Type != hclsyntax.TokenIdent || next != hclsyntax.TokenOQuote && next != hclsyntax.TokenIdent {
			continue
		}
		switch string(token.Bytes) {
		case "job", "fleet":
			inJob = string(token.Bytes) == "job"
		case "group", "task":
			if inJob {
				return true
			}
		}
	}
	return false
}

// recognise returns nil unless the text is in another system's format.
func recognise(text []byte) *foreignFormat {
	for i, format := range foreignFormats {
		if format.matches(text) {
			return &foreignFormats[i]
		}
	}
	return nil
}

// DescribesWork reports whether a text is meant as a workload file, muster's or another system's, and so is no agent's config.
func DescribesWork(text []byte) bool {
	return ownBlock.Match(text) || declaration.Match(text) || recognise(text) != nil
}
