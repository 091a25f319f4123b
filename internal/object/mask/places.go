package mask

import (
	"fmt"
	"hash/maphash"
	"regexp"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

// role is how a part of an object is masked, as determined by the object's kind.
type role int

const (
	ordinary role = iota
	// secret is for a part in which every value is secret.
	secret
	// ignition is for an Ignition config, whose strings are secret unless IsIgnitionStructure accepts their key.
	ignition
	// copied is for another tool's copy of the object, which may be older than it, and compressed.
	copied
)

// place is a part of an object, with those of its fields, in lower case, that lead to secrets.
type place struct {
	role   role
	fields map[string]place
}

func under(field string, inner place) place { return place{fields: map[string]place{field: inner}} }

// kinds maps each kind, in lower case, to where it keeps secrets, and to the field names to look for in unparsed text.
// A Proxy's credentials and kernel arguments are found by pattern.
var kinds = map[string]struct {
	place  place
	inText string
}{
	"secret": {
		place{fields: map[string]place{"data": {role: secret}, "stringdata": {role: secret}}}, "data stringdata",
	},
	"route": {under("spec", under("tls", under("key", place{role: secret}))), "key"},
	"oauthclient": {
		place{fields: map[string]place{"secret": {role: secret}, "additionalsecrets": {role: secret}}},
		"secret additionalsecrets",
	},
	"machineconfig": {
		under("spec", under("config", place{role: ignition})), "contents source inline append keyfile httpheaders",
	},
	"controllerconfig": {under("spec", place{fields: map[string]place{
		"internalregistrypullsecret": {role: secret}, "cloudproviderconfig": {role: secret},
	}}), "internalregistrypullsecret cloudproviderconfig"},
}

var kindInText = regexp.MustCompile(`kind[\\"']*\s*:\s*[\\"']*([a-z]+)`)

// secretFieldsIn returns the secret fields of the kinds that a text in lower case declares.
func secretFieldsIn(lower string) sets.Set[string] {
	fields := sets.New[string]()
	for _, match := range kindInText.FindAllStringSubmatch(lower, -1) {
		fields.Insert(strings.Fields(kinds[strings.TrimSuffix(match[1], "list")].inText)...)
	}
	return fields
}

// NamesSecretKind reports whether an object in JSON is, or embeds, one of a kind that holds secrets. It is quick.
func NamesSecretKind(text []byte) bool {
	lower := strings.ToLower(string(text))
	return len(secretFieldsIn(lower)) > 0 || strings.Contains(lower, `"httpproxy"`) ||
		strings.Contains(lower, `"httpsproxy"`)
}

var ignitionStructure = words(`version path name filesystem compression target device devices format label uuid
	guid typeguid level options mountoptions openoptions sshauthorizedkeys groups primarygroup shell homedir
	shouldexist shouldnotexist pin thumbprint advertisement noproxy`)

// IsIgnitionStructure reports whether a key of an Ignition config describes structure, such as a path, and not
// contents. All other strings are treated as secret, including those under unknown keys.
func IsIgnitionStructure(key string) bool { return ignitionStructure.Has(strings.ToLower(key)) }

// IsCopy reports whether an annotation holds a tool's copy of the whole object, as those of kubectl, kapp and Fleet do.
func IsCopy(key, value string) bool {
	const gzip, zip = "H4sI", "UEsDB"
	return strings.Contains(key, "last-applied") || strings.HasPrefix(key, "kapp.k14s.io/original") ||
		key == "objectset.rio.cattle.io/applied" || strings.HasPrefix(value, gzip) || strings.HasPrefix(value, zip)
}

// finding is a value of an object that is secret, in whole or in part.
type finding struct {
	*markedText
	role role
	// path is the same for the same field in two states of an object.
	path uint64
}

// position is where a walk is.
type position struct {
	place
	key  string
	path uint64
	// kind is the default kind for a list's items, as the API server omits theirs.
	kind string
	// named is set for a value field whose sibling name field suggests a secret, as in a container's env.
	named bool
	// syncData is set for the data of a Git sync configuration.
	syncData bool
}

var seed = maphash.MakeSeed()

func (p position) step(name string) uint64 {
	return maphash.Comparable(seed, struct {
		parent uint64
		name   string
	}{p.path, name})
}

// rewrite returns a copy of decoded JSON, with what show returns in place of each value that holds a secret.
func rewrite(value any, show func(finding) string) any {
	w := walk{show: show, parameters: sets.New[string]()}
	return w.value(value, position{})
}

type walk struct {
	show func(finding) string
	// parameters are those of a Template that end up in a secret.
	parameters sets.Set[string]
}

func (w *walk) value(value any, at position) any {
	switch v := value.(type) {
	case nil:
		return nil
	case map[string]any:
		return w.object(v, at)
	case []any:
		items := make([]any, len(v))
		for i, item := range v {
			inner := at
			inner.path = at.step(nameOf(item, i))
			items[i] = w.value(item, inner)
		}
		return items
	}
	if c := w.findSecrets(value, at); c != nil && c.hidden != nil {
		return w.show(finding{c, at.role, at.path})
	}
	return value
}

// nameOf identifies a list item by its name or path, or else by its index.
func nameOf(item any, index int) string {
	fields, _ := item.(map[string]any)
	metadata, _ := fields["metadata"].(map[string]any)
	for _, name := range []any{fields["name"], fields["path"], metadata["name"]} {
		if text, ok := name.(string); ok {
			return text
		}
	}
	return strconv.Itoa(index)
}

func kindOf(object map[string]any) string {
	// A patch of kustomize names the kind in its target.
	if target, ok := object["target"].(map[string]any); ok && object["patch"] != nil {
		object = target
	}
	kind, _ := object["kind"].(string)
	return strings.ToLower(kind)
}

func (w *walk) object(object map[string]any, at position) map[string]any {
	if object == nil {
		return nil
	}
	kind := kindOf(object)
	if kind == "" {
		kind = at.kind
	}
	known, confidential := kinds[kind]
	if confidential {
		at.fields = known.place.fields
	}
	if _, isConfig := object["ignition"].(map[string]any); isConfig && at.role == ordinary {
		at.role = ignition
	}
	name, _ := object["name"].(string)
	result := make(map[string]any, len(object))
	visit := func(key string) {
		inner := position{place: at.fields[strings.ToLower(key)], key: key, path: at.step(key)}
		text, _ := object[key].(string)
		switch {
		case at.role != ordinary:
			inner.role = at.role
		case at.key == "annotations" && IsCopy(key, text):
			inner.role = copied
		case key == "patch" && confidential:
			inner.role = secret
		case key == "secretKey" && object["remoteRef"] != nil:
			// In an ExternalSecret it names a key.
			inner.key = ""
		case key == "data" && kind == "configmap":
			inner.syncData = isSyncConfiguration(object)
		case key == "webhook_secret" && at.syncData:
			// It names a Secret. Elsewhere, a key of that name holds the secret itself.
			inner.key = ""
		case key == "items":
			inner.kind = strings.TrimSuffix(kind, "list")
		case key == "value":
			inner.named = secrecyOf(name) != public || at.key == "parameters" && w.parameters.Has(name)
		}
		result[key] = w.value(object[key], inner)
	}
	for key := range object {
		if key != "parameters" {
			visit(key)
		}
	}
	// Visit a Template's parameters last, once it is known which of them are used in secrets.
	if _, ok := object["parameters"]; ok {
		visit("parameters")
	}
	return result
}

// isSyncConfiguration recognizes a Git sync configuration by its label, as other ConfigMaps may have the same keys.
func isSyncConfiguration(configMap map[string]any) bool {
	metadata, _ := configMap["metadata"].(map[string]any)
	labels, _ := metadata["labels"].(map[string]any)
	return labels["openshift-provision.gnuthought.com/config"] == "true"
}

var parameter = regexp.MustCompile(`\$\{\{?(\w+)\}`)

// findSecrets finds the secrets in a string, number or boolean.
func (w *walk) findSecrets(value any, at position) *markedText {
	text, isText := value.(string)
	// A scalar where a map with secret fields belongs is probably that secret, wrongly indented or quoted.
	whole := at.role == secret || at.role == copied || at.fields != nil ||
		at.role == ignition && isText && !IsIgnitionStructure(at.key)
	if !isText {
		text = fmt.Sprint(value)
	}
	if whole {
		for _, match := range parameter.FindAllStringSubmatch(text, -1) {
			w.parameters.Insert(match[1])
		}
	}
	// Numbers under other names are settings, such as a token's lifetime.
	level := secrecyOf(at.key)
	if whole || (at.named || level == password || level == ambiguous && isText) && !noSecret.MatchString(text) {
		c := &markedText{text: text}
		c.hide(0, len(text))
		return c
	}
	if !isText {
		return nil
	}
	c := byShape(text, strings.Contains(text, "\n"))
	if isProxyName(at.key) && !strings.Contains(strings.TrimSpace(text), "\n") {
		c.hideProxyUser(0, len(text))
	}
	return c
}
