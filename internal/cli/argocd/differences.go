package argocd

import (
	"cmp"
	"encoding/json"
	"reflect"
	"strconv"
	"strings"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/daytwo-dev/daytwo/internal/model/machineapi"
)

// field is a place in an object, as a JSON pointer.
type field struct {
	pointer string
	// list is the outermost list around it, or "".
	list string
}

var pointerEscapes = strings.NewReplacer("~", "~0", "/", "~1")

// differences returns the fields that Argo CD's local diff would report between
// a written value and the stored one. That diff overlooks what the cluster adds
// to a map, but compares a list as a whole.
func differences(pointer string, written, stored any) []field {
	return field{pointer: pointer}.differences(written, stored)
}

func (f field) differences(written, stored any) []field {
	var found []field
	writtenMap, isMap := written.(map[string]any)
	storedMap, staysMap := stored.(map[string]any)
	writtenList, isList := written.([]any)
	storedList, _ := stored.([]any)
	switch {
	case isMap && staysMap:
		for key, value := range writtenMap {
			other, stays := storedMap[key]
			if inner := f.at(key); !stays && (value != nil || f.list != "") {
				found = append(found, inner)
			} else {
				found = append(found, inner.differences(value, other)...)
			}
		}
		for key := range storedMap {
			if _, isWritten := writtenMap[key]; !isWritten && f.list != "" {
				found = append(found, f.at(key))
			}
		}
	case isList && len(writtenList) == len(storedList) && storedList != nil:
		f.list = cmp.Or(f.list, f.pointer)
		// Ignoring one item would shift the others, so a list of scalars is ignored as a whole.
		for i := range writtenList {
			inner := f.at(strconv.Itoa(i)).differences(writtenList[i], storedList[i])
			if _, nested := writtenList[i].(map[string]any); !nested && len(inner) > 0 {
				return []field{f}
			}
			found = append(found, inner...)
		}
	case !reflect.DeepEqual(written, stored):
		found = append(found, f)
	}
	return found
}

func (f field) at(key string) field {
	return field{pointer: f.pointer + "/" + pointerEscapes.Replace(key), list: f.list}
}

// reencoded returns the spec as the Machine API stores a new set's: passed
// through the provider's type, which drops some empty fields and adds others.
func reencoded(spec machineapi.ProviderSpec) (map[string]any, error) {
	var typed any
	switch spec.Kind() {
	case machineapi.AWSKind:
		typed = &machinev1.AWSMachineProviderConfig{}
	case machineapi.AzureKind:
		typed = &machinev1.AzureMachineProviderSpec{}
	case machineapi.GCPKind:
		typed = &machinev1.GCPMachineProviderSpec{}
	case machineapi.VSphereKind:
		typed = &machinev1.VSphereMachineProviderSpec{}
	default:
		return spec, nil
	}
	var stored map[string]any
	if err := convert(spec, typed); err != nil {
		return nil, err
	}
	err := convert(typed, &stored)
	return stored, err
}

func convert(from, into any) error {
	data, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return utiljson.Unmarshal(data, into)
}
