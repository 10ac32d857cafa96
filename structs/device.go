package structs

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// GPU names the counted resource that CUDA's programs are told of, and that the accounts have hours of.
const GPU = "gpu"

// EnvCUDADevices lists the GPUs that CUDA may use.
const EnvCUDADevices = "CUDA_VISIBLE_DEVICES"

const devicesPrefix = envPrefix + "DEVICES_"

// MaxDevices bounds those of one kind on a node.
const MaxDevices = 256

var deviceID = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.:-]{0,127}$`)

// Devices lists, by their kind, the IDs of counted resources that are told apart. Copies share it, so it is never changed.
type Devices map[string][]string

// Validate checks what a node offers.
func (d Devices) Validate() error {
	if len(d) > MaxCountedKinds {
		return Errorf(Invalid, "there are %d kinds of device; the limit is %d", len(d), MaxCountedKinds)
	}
	for _, kind := range slices.Sorted(maps.Keys(d)) {
		if !isMetaKey(kind) {
			return Errorf(Invalid, "%.200q cannot name a kind of device; use letters, digits, '-' and '_'", kind)
		} else if len(d[kind]) > MaxDevices {
			return Errorf(Invalid, "there are %d of %s; the limit is %d", len(d[kind]), kind, MaxDevices)
		}
		for i, id := range d[kind] {
			if !deviceID.MatchString(id) {
				return Errorf(Invalid, "%.200q cannot be the ID of a %s; use up to 128 letters, digits and inner '_', '.', ':' and '-'", id, kind)
			} else if slices.Contains(d[kind][:i], id) {
				return Errorf(Invalid, "%s %s is there twice; remove one", kind, id)
			}
		}
	}
	return nil
}

// Overlaps reports whether both have some device.
func (d Devices) Overlaps(other Devices) bool {
	for kind, ids := range d {
		if slices.ContainsFunc(ids, func(id string) bool { return slices.Contains(other[kind], id) }) {
			return true
		}
	}
	return false
}

// plus keeps a repeat, since a container that is found running may have what another was granted.
func (d Devices) plus(more Devices) Devices {
	if len(more) == 0 {
		return d
	}
	sum := Devices{}
	maps.Copy(sum, d)
	for kind, ids := range more {
		sum[kind] = slices.Sorted(slices.Values(slices.Concat(d[kind], ids)))
	}
	return sum
}

func (d Devices) minus(less Devices) Devices {
	if len(less) == 0 {
		return d
	}
	var rest Devices
	for kind, ids := range d {
		ids = slices.Clone(ids)
		for _, id := range less[kind] {
			if i := slices.Index(ids, id); i >= 0 {
				ids = slices.Delete(ids, i, i+1)
			}
		}
		if len(ids) > 0 {
			rest = rest.plus(Devices{kind: ids})
		}
	}
	return rest
}

// pickDevices takes the first that are free. There are enough, as the counts include every device that is in use.
func (w *Worker) pickDevices(wanted map[string]int) (picked Devices) {
	for kind, n := range wanted {
		free := slices.DeleteFunc(slices.Clone(w.Devices[kind]), func(id string) bool { return slices.Contains(w.UsedDevices[kind], id) })
		if len(free) > 0 {
			picked = picked.plus(Devices{kind: free[:min(n, len(free))]})
		}
	}
	return picked
}

// addVariables tells a program which devices are its own.
func (d Devices) addVariables(vars map[string]string, inImage bool) {
	for kind, ids := range d {
		vars[devicesPrefix+portSuffix(kind)] = strings.Join(ids, ",")
	}
	gpus := slices.Clone(d[GPU])
	for i, id := range gpus {
		if _, err := strconv.Atoi(id); err == nil && inImage { // CUDA numbers only those that it finds
			gpus[i] = strconv.Itoa(i)
		}
	}
	if len(gpus) > 0 {
		vars[EnvCUDADevices] = strings.Join(gpus, ",")
	}
}
