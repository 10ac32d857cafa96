package terraform

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/workload"
)

// Terraform reserves the name count.
const (
	countInFiles     = "count"
	countInTerraform = "replicas"
)

// settingFields turns the settings of a workload file into fields, so that none is declared twice.
func settingFields(outline []workload.Outline) (fs fields) {
	for _, o := range outline {
		f := field{name: o.Name, of: o.Type, inner: settingFields(o.Inner), repeated: o.Label != ""}
		if f.repeated {
			f.inner[0].required, f.inner[0].about = true, "The block's label in a workload file"
		}
		fs = append(fs, f)
	}
	return fs
}

// applicationFields is settingFields for the outermost block of a fleet or a job.
func applicationFields(outline []workload.Outline) fields {
	fs := settingFields(outline)
	for i := range fs {
		switch f := &fs[i]; f.name {
		case countInFiles:
			f.name, f.about = countInTerraform, "`count` in a workload file. A fleet without it keeps what it was scaled to"
		case "env":
			f.sensitive = true
		case "file":
			f.inner[slices.IndexFunc(f.inner, func(f field) bool { return f.name == "content" })].sensitive = true
		}
	}
	return fs
}

// settingsOnly drops the options and outputs, which may be unknown without keeping the settings from being checked.
func settingsOnly(outline []workload.Outline, o object) cty.Value {
	settings := object{"name": o["name"]}
	for _, setting := range outline {
		if settings[setting.Name] = o[setting.Name]; setting.Name == countInFiles {
			settings[countInFiles] = o[countInTerraform]
		}
	}
	return settings.value()
}

// pointAtReplicas moves the refusals of a count to the attribute that holds it.
func pointAtReplicas(err error) error {
	return errors.Join(structs.Each(problems(err), func(problem error) error {
		if placeOf(problem).Equals(cty.GetAttrPath(countInFiles)) {
			return refuse(countInTerraform, "%s", problem)
		}
		return problem
	})...)
}

// recode turns a record of package structs into its twin in package api, or back. The two have one JSON form.
func recode[To, From any](from From) (to To, _ error) {
	encoded, err := json.Marshal(from)
	if err = cmp.Or(err, json.Unmarshal(encoded, &to)); err != nil {
		return to, fmt.Errorf("convert %T: %w", from, err)
	}
	return to, nil
}
