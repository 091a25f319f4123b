// Package redact takes the secrets out of MachineConfigs, and of the objects
// that generate them, so that a snapshot can be committed and still gives the
// verdict that the live cluster would.
//
// Each value is replaced by a stand-in that holds a digest. Equal values get equal stand-ins, and a stand-in is valid
// wherever its value was and invalid wherever it was not. Restore then puts back whatever the user's own files hold, so
// that the model compares like with like.
//
// Whatever lets Restore confirm a value lets anyone confirm a guess. So the
// digest of a value that may hold a short secret is sealed: it is made with a
// key that the snapshot lacks. docs/concepts/secrets.md gives the reasons.
package redact

import (
	"crypto/sha256"
	"maps"
	"net/url"
	"regexp"
	"strings"

	"github.com/coreos/ignition/v2/config/shared/parse"
	ign "github.com/coreos/ignition/v2/config/v3_5/types"
	vpath "github.com/coreos/vcontext/path"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
	"github.com/daytwo-dev/daytwo/internal/object/mask"
)

const (
	saltSize = 12
	// These are the prefixes of the stand-in for a verification hash, which may contain only hexadecimal digits.
	hashMarker, sealedHashMarker = "da72d16e", "da725ea1"
	// comment separates a masked text, which the model still reads, from the stand-in for the original text.
	comment = "\n# "
)

var (
	wellFormedHash = regexp.MustCompile(`^(sha256-.{64}|sha512-.{128})$`)
	hashStandIn    = regexp.MustCompile(`^sha(?:256|512)-(` + hashMarker + `|` + sealedHashMarker +
		`)([0-9a-f]{24})([0-9a-f]{32})0*$`)
)

type redactor struct {
	salt, key []byte
	// sealed holds the values that are secret in any one place. They are sealed everywhere, to keep stand-ins equal.
	sealed map[string]bool
	// done remembers stand-ins, as rendered configs repeat nearly all of their values.
	done map[[2]string]string
}

// Redact returns the set with stand-ins in place of its values. The seed must be random, and cannot be derived from the
// result. If key is nil, the seed is the key, so sealed digests can never be opened.
func Redact(set Set, seed, key []byte) Set {
	salt := sha256.Sum256(seed)
	if key == nil {
		key = seed
	}
	r := &redactor{salt: salt[:saltSize], key: key, sealed: map[string]bool{}, done: map[[2]string]string{}}
	note := func(v value) string {
		r.sealed[v.text] = r.sealed[v.text] || isGuessable(v)
		return v.text
	}
	for _, config := range set.Configs {
		editConfig(config, note)
	}
	for _, object := range set.Objects {
		editGenerator(object, func(v value) string {
			if isEmbeddedIgnition(v) {
				note(v)
			}
			return v.text
		})
	}
	var redacted Set
	for _, config := range set.Configs {
		redacted.Configs = append(redacted.Configs, r.config(config))
	}
	for _, object := range set.Generators {
		redacted.Generators = append(redacted.Generators, r.generator(object))
	}
	for _, object := range set.Objects {
		redacted.Objects = append(redacted.Objects, r.object(object))
	}
	return redacted
}

func (r *redactor) config(config mcfgv1.MachineConfig) mcfgv1.MachineConfig {
	config.Annotations = maps.Clone(config.Annotations)
	cluster.TrimMeta(&config)
	MaskAnnotations(&config)
	return editConfig(config, r.configValue)
}

func (r *redactor) configValue(v value) string {
	if needsNoRedaction(v) {
		return v.text
	}
	return r.standIn(v.key, v.text, r.sealed[v.text])
}

// isEmbeddedIgnition reports whether a value is in a MachineConfig that another object holds, as a remediation does.
func isEmbeddedIgnition(v value) bool { return strings.Contains(v.place, ".object.spec.config.") }

// embeddedData matches the place of a value in a Secret or ConfigMap that another object holds.
var embeddedData = regexp.MustCompile(`\.object\.(data|stringData|binaryData)\.`)

// generator drops an object's status, and redacts proxy URLs, a ConfigMap's data, and any text with a secret.
func (r *redactor) generator(object unstructured.Unstructured) unstructured.Unstructured {
	object = *object.DeepCopy()
	cluster.TrimMeta(&object)
	unstructured.RemoveNestedField(object.Object, "status")
	unstructured.RemoveNestedField(object.Object, "spec", "readinessEndpoints")
	return editGenerator(object, func(v value) string {
		switch section, _, _ := strings.Cut(v.place, "."); {
		case section == "data", section == "binaryData", section == "stringData":
			return r.standIn("", v.text, object.GetKind() == "Secret" || hasSecretShape(v.text))
		case v.key == "httpproxy", v.key == "httpsproxy":
			return r.standIn("", v.text, isGuessable(v))
		case strings.HasPrefix(v.place, "metadata.annotations.") && mask.Field(v.key, v.text) == mask.Masked,
			strings.HasPrefix(v.place, "spec.kubeletConfig.staticPodURLHeader."):
			return r.standIn("", v.text, true)
		case !hasSecretShape(v.text):
			return v.text
		case strings.Contains(v.text, "\n"):
			// The model looks for sections in a Tuned profile.
			return mask.Contents(v.text) + comment + r.standIn("", v.text, true)
		}
		return r.standIn("", v.text, true)
	})
}

// object redacts each value that has the name or the shape of a secret, such as an interface's psk.
func (r *redactor) object(object unstructured.Unstructured) unstructured.Unstructured {
	object = *object.DeepCopy()
	cluster.TrimMeta(&object)
	return editGenerator(object, func(v value) string {
		if isEmbeddedIgnition(v) {
			return r.configValue(v)
		}
		name := v.place[strings.LastIndex(v.place, ".")+1:]
		if v.key == "value" {
			// An environment variable or a build argument has its name beside it.
			name = textField(v.parent, "name")
		}
		if mask.Field(name, v.text) != v.text || hasSecretShape(v.text) || embeddedData.MatchString(v.place) {
			return r.standIn("", v.text, true)
		}
		return v.text
	})
}

// MaskAnnotations replaces an object's annotations with a copy in which values that look like secrets are masked.
func MaskAnnotations(object metav1.Object) {
	annotations := maps.Clone(object.GetAnnotations())
	for key, text := range annotations {
		annotations[key] = mask.Field(key, text)
	}
	object.SetAnnotations(annotations)
}

func (r *redactor) standIn(key, value string, sealed bool) string {
	if text, ok := r.done[[2]string{key, value}]; ok {
		return text
	}
	if _, already := parseStandIn(value); already || value == "" {
		return value
	}
	var d mco.Digest
	marker := hashMarker
	if sealed {
		d, marker = mco.NewSealedDigest(r.salt, r.key, value), sealedHashMarker
	} else {
		d = mco.NewDigest(r.salt, value)
	}
	var text string
	if key == "hash" && wellFormedHash.MatchString(value) {
		text = value[:len("sha256-")] + marker + d.Salt + d.Text
		text += strings.Repeat("0", max(len(value)-len(text), 0))
	} else {
		prefix := prefixFor(key, value)
		d.Extra = len(quote(value)) - len(quote(prefix+d.String()))
		text = prefix + d.String()
	}
	r.done[[2]string{key, value}] = text
	return text
}

// prefixFor returns a prefix with which Ignition accepts the digest if, and only if, it accepts the value.
func prefixFor(key, value string) string {
	switch key {
	case "contents":
		if _, err := parse.ParseUnitContents(&value); err != nil {
			return "["
		}
		return "# "
	case "source", "url", "httpproxy", "httpsproxy":
		parsed, err := url.Parse(value)
		switch {
		case err != nil || (ign.Resource{Source: &value}).Validate(vpath.New("json")).IsFatal():
			return "invalid:"
		case parsed.Scheme == "data":
			return "data:,"
		case parsed.Scheme == "arn":
			return "arn:aws:s3:::redacted/"
		}
		return parsed.Scheme + "://redacted.invalid/"
	}
	return ""
}

// standIn is a digest, and the length of the JSON string that it stands for.
type standIn struct {
	mco.Digest
	size int
}

// parseStandIn reads any form of stand-in.
func parseStandIn(text string) (standIn, bool) {
	if !strings.Contains(text, mco.DigestMarker) && !strings.HasPrefix(text, "sha") {
		return standIn{}, false
	}
	if m := hashStandIn.FindStringSubmatch(text); m != nil {
		return standIn{mco.Digest{Sealed: m[1] == sealedHashMarker, Salt: m[2], Text: m[3]}, len(quote(text))}, true
	}
	if at := strings.LastIndex(text, comment); at >= 0 {
		text = text[at+len(comment):]
	}
	d, ok := mco.FindDigest(text)
	if !ok {
		return standIn{}, false
	}
	return standIn{d, len(quote(text)) + d.Extra}, true
}
