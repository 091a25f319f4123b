package ansible

import (
	"cmp"
	"errors"
	"net/url"
	"regexp"
	"slices"

	"github.com/daytwo-dev/daytwo/internal/engine/jinja"
	"github.com/daytwo-dev/daytwo/internal/object"
)

// maxDownloads bounds the Template URLs of one configuration.
const maxDownloads = 100

// templateRenderer renders the OpenShift Templates of one configuration.
type templateRenderer struct {
	*renderState
	downloads int
	// expanded counts the bytes that parameters have added.
	expanded int
}

// addAll adds the entries of the given lists. Identical entries count once.
func (r *templateRenderer) addAll(s scope, lists ...field) {
	seen := map[string]bool{}
	for _, list := range lists {
		for _, entry := range list.items() {
			if id, err := r.env.Fingerprint(entry.value, entry.pos); r.ok(err) && !seen[id] {
				seen[id] = true
				r.template(s, entry)
			}
		}
	}
}

func (r *templateRenderer) template(s scope, entry field) {
	entry.warnUnknownKeys("file name namespace parameters action patch_type")
	how, err := parseHandling(entry.key("action").text(), entry.key("patch_type").text(), ApplyOptions{})
	r.okAt(entry.pos, err)
	use := TemplateRef{ApplyOptions: how, Parameters: map[string]string{}}
	for _, p := range entry.key("parameters").entries() {
		if p.value == nil {
			use.Parameters[p.name] = "None"
			p.warnf("is null, which a Template is given as the text None; write '' for an empty value")
		} else if p.isSet() {
			use.Parameters[p.name] = p.anyText()
		}
	}
	switch file := entry.key("file"); {
	case file.nonEmpty():
		r.templateFile(s, entry, use, r.templateDocuments(file))
	case entry.key("name").nonEmpty():
		use.Name, use.Namespace =
			entry.key("name").text(), cmp.Or(entry.key("namespace").text(), s.project, "openshift")
		r.steps.add(s, entry.pos, Step{Template: &use})
	default:
		r.failf(entry.pos, "an entry of %s needs the key \"file\" or \"name\"", entry.name)
	}
}

var templateURL = regexp.MustCompile(`^(https?|ftp)://`)

func (r *templateRenderer) templateDocuments(file field) []jinja.Value {
	if !templateURL.MatchString(file.text()) {
		name := r.files.find(file, []string{"files", "."})
		return r.files.documentsOf(fileKey{name, true}, func() string { return r.files.text(file.pos, name) })
	}
	u, err := url.Parse(file.text())
	if err != nil {
		file.failf("is not a valid URL")
		return nil
	}
	// A password or a query may be a credential, so messages show neither.
	shown := (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}).String()
	text, err := r.download(file.text())
	if err != nil {
		r.failf(file.pos, "cannot download the Template %s: %w", shown, err)
	}
	r.charge(file.pos, len(text))
	return r.files.parse(jinja.Source{File: shown, Text: text, ForKubectl: true})
}

func (r *templateRenderer) download(address string) (string, error) {
	text, known := r.inputs[address]
	switch {
	case known || r.err != nil:
		return text, nil
	case r.in.Fetch == nil:
		return "", errors.New("downloads are off here; commit the file to the repository")
	case r.downloads >= maxDownloads:
		return "", errors.New("the configuration has too many URLs; commit the files to the repository")
	}
	data, err := r.in.Fetch(r.ctx, address)
	if err != nil {
		return "", err
	}
	data, err = object.Text(data)
	r.inputs[address] = string(data)
	r.downloads++
	return string(data), err
}

func (r *templateRenderer) templateFile(s scope, entry field, use TemplateRef, documents []jinja.Value) {
	t := field{r.evaluation, "the Template", entry.pos, &jinja.List{Items: documents}}.items()
	if len(t) == 1 && t[0].key("kind").value == "List" {
		t = t[0].key("items").items()
	}
	if len(t) != 1 || t[0].key("kind").value != "Template" {
		entry.key("file").failf("must hold exactly one object, of kind Template; list other files under resources")
		return
	}
	content, err := r.env.ToUnstructured(t[0].mapping(), nil)
	if !r.ok(err) {
		return
	}
	p := &processor{use: use, random: r.random, expanded: &r.expanded}
	if err := p.resolve(content); err != nil {
		r.failf(entry.pos, "the Template %s: %w", t[0].pos.File, err)
		return
	}
	written := slices.DeleteFunc(t[0].key("objects").elements(), func(f field) bool { return f.mapping().Len() == 0 })
	if r.err != nil {
		return
	}
	for i, obj := range slices.DeleteFunc(object.MapsAt(content, "objects"), func(m map[string]any) bool {
		return len(m) == 0
	}) {
		steps, err := p.steps(obj)
		if !r.okAt(written[i].pos, err) {
			return
		}
		for _, step := range steps {
			r.steps.add(s, written[i].pos, step)
		}
	}
}
