package redact

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/daytwo-dev/daytwo/internal/model/mco"
)

// Set holds the objects of a cluster or a repository that can contain secrets.
type Set struct {
	Configs []mcfgv1.MachineConfig
	// Generators are the objects from which OpenShift writes MachineConfigs.
	Generators []unstructured.Unstructured
	// Objects are other operators' objects. Their status, which is already trimmed, is kept.
	Objects []unstructured.Unstructured
}

// value is a string in an object.
type value struct {
	text string
	// place is the path to it, with names for the items that have one: storage.files[/etc/a].contents.source.
	place string
	// key is the last field of the path, in lower case.
	key string
	// file is the enclosing Ignition entry that has a path, and parent is the innermost map. Either may be nil.
	file, parent map[string]any
}

const kernelArguments = "kernelArguments"

// editConfig returns the config with edit applied to each string of its Ignition config and kernel arguments.
func editConfig(config mcfgv1.MachineConfig, edit func(value) string) mcfgv1.MachineConfig {
	if mco.HasIgnition(&config) {
		config.Spec.Config = runtime.RawExtension{Raw: quote(walk(decode(config.Spec.Config.Raw), value{}, edit))}
	}
	config.Spec.KernelArguments = slices.Clone(config.Spec.KernelArguments)
	for i, argument := range config.Spec.KernelArguments {
		config.Spec.KernelArguments[i] = edit(value{
			text: argument, key: kernelArguments, place: kernelArguments + "[" + strconv.Itoa(i) + "]",
		})
	}
	return config
}

// editGenerator is editConfig for all strings of an object.
func editGenerator(object unstructured.Unstructured, edit func(value) string) unstructured.Unstructured {
	object.Object, _ = walk(object.Object, value{}, edit).(map[string]any)
	return object
}

// walk returns an edited copy of decoded JSON.
func walk(node any, at value, edit func(value) string) any {
	switch node := node.(type) {
	case map[string]any:
		if at.parent = node; field(node, "path") != nil {
			at.file = node
		}
		edited := make(map[string]any, len(node))
		for name, member := range node {
			inner := at
			inner.key, inner.place = strings.ToLower(name), strings.TrimPrefix(at.place+"."+name, ".")
			edited[name] = walk(member, inner, edit)
		}
		return edited
	case []any:
		edited := make([]any, len(node))
		for i, item := range node {
			entry, _ := item.(map[string]any)
			inner := at
			inner.place += "[" + cmp.Or(textField(entry, "path"), textField(entry, "name"), strconv.Itoa(i)) + "]"
			edited[i] = walk(item, inner, edit)
		}
		return edited
	case string:
		at.text = node
		return edit(at)
	}
	return node
}

// field looks up a key of a map. It ignores case, as Ignition does.
func field(entry map[string]any, name string) any {
	if member, ok := entry[name]; ok {
		return member
	}
	for key, member := range entry {
		if strings.EqualFold(key, name) {
			return member
		}
	}
	return nil
}

func textField(entry map[string]any, name string) string {
	text, _ := field(entry, name).(string)
	return text
}

// decode parses JSON and keeps numbers as written. Invalid JSON becomes an empty object, which is also invalid
// Ignition.
func decode(raw []byte) any {
	var tree any
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	if decoder.Decode(&tree) != nil {
		return map[string]any{}
	}
	return tree
}

// quote encodes what came from JSON, which cannot fail.
func quote(tree any) []byte {
	data, _ := json.Marshal(tree)
	return data
}
