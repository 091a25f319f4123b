package flux

import (
	"cmp"
	"fmt"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/carrier"
	"github.com/daytwo-dev/daytwo/internal/source/helm"
	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

type valuesReference struct {
	reference
	ValuesKey  string `json:"valuesKey"`
	TargetPath string `json:"targetPath"`
	Literal    bool   `json:"literal"`
	Optional   bool   `json:"optional"`
}

// values are the values with which a HelmRelease overrides its chart's defaults.
type values struct {
	merged map[string]any
	// reason is set if some values are unknown. unknown then holds their digests.
	reason  string
	unknown []string
}

func (r release) values(env carrier.Env, obj object.Manifest) (values, error) {
	v := values{merged: map[string]any{}}
	// The tree only counts what YAML aliases add.
	aliases := tree.New(nil, nil)
	for _, from := range r.ValuesFrom {
		ref, key := from.from(obj), cmp.Or(from.ValuesKey, "values.yaml")
		data, unknown := dataOf(env, ref)
		text, ok := data[key]
		var err error
		switch {
		case unknown != "" || hasUnknown(text):
			v.reason = fmt.Sprintf("its values from %s are encrypted, or not all in the files that are planned", ref)
			v.unknown = append(v.unknown, object.Digest(from, unknown, text))
		case !ok && !from.Optional:
			err = fmt.Errorf("%s has no key %s; add it, or mark the entry optional", ref, key)
		case !ok:
		case from.TargetPath != "":
			err = v.set(from.setting(text), r.Values)
		default:
			var next map[string]any
			next, err = helm.Values{File: key + " in " + ref.String(), Text: []byte(text)}.Read(aliases)
			v.merged = helm.Merge(v.merged, next)
		}
		if err != nil {
			return v, object.Faultf(obj.File, obj.Line, "%s: valuesFrom: %w", obj, err)
		}
	}
	if v.merged = helm.Merge(v.merged, r.Values); hasUnknown([]any{v.merged, r.ReleaseName, r.TargetNamespace}) {
		v.reason = cmp.Or(v.reason, unknownReason)
	}
	return v, nil
}

func (from valuesReference) setting(text string) helm.Setting {
	setting := helm.Setting{Name: from.TargetPath, Value: text, Literal: from.Literal}
	for _, quote := range []string{`'`, `"`} {
		if !from.Literal && strings.HasPrefix(text, quote) && strings.HasSuffix(text, quote) {
			setting.Value, setting.String = strings.Trim(text, `'"`), true
		}
	}
	return setting
}

// set applies a targetPath. Flux's docs say that it beats spec.values, and its code does the opposite.
func (v *values) set(setting helm.Setting, inline map[string]any) error {
	v.merged = helm.Merge(v.merged, runtime.DeepCopyJSON(inline))
	if err := setting.Apply(v.merged); err != nil {
		return err
	}
	if !reflect.DeepEqual(v.merged, helm.Merge(v.merged, inline)) {
		v.reason = fmt.Sprintf(
			"both spec.values and a targetPath set %s, and which one Flux takes is not certain; keep one", setting.Name)
		v.unknown = append(v.unknown, object.Digest(setting))
	}
	return nil
}
