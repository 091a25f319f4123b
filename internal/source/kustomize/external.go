package kustomize

import (
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/manifest"
	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

// external records a plugin that is a program or a container, which is never run.
func (p plugin) external(transforms bool) error {
	k, at, config := p.layer, p.at, p.config
	if !transforms && config.GroupVersionKind().Group == "viaduct.ai" && strings.EqualFold(config.GetKind(), "ksops") {
		return p.ksops()
	}
	part := object.Unseen{
		Name:   "the plugin " + config.String(),
		Reason: "daytwo runs no program that a repository names; plan the output of kustomize build",
		Digest: object.Digest(config.Object, transforms, k.namedFiles(config)),
	}
	if k.scope.addUnseen(at, part, false); transforms {
		k.noteSkippedEdit(at, part)
	}
	return nil
}

// namedFiles returns the digest of each file and directory that a word in a plugin's configuration names.
func (d *directory) namedFiles(config object.Manifest) map[string]string {
	fields := maps.Clone(config.Object)
	// The annotations hold the path of the program.
	fields["apiVersion"], fields["kind"], fields["metadata"] =
		nil, nil, config.GetAnnotations()["config.kubernetes.io/function"]
	words := wordsIn(fields)
	if config.GroupVersionKind().Group == "ran.openshift.io" {
		// The file names in a PolicyGenTemplate are relative to this directory.
		words = append(words, "source-crs")
	}
	digests := map[string]string{}
	for _, word := range words {
		if _, done := digests[word]; done || word == "" || path.IsAbs(word) {
			continue
		}
		name := d.resolve(word)
		_, _, err := d.t.Stat(name)
		if _, unseen := tree.AsUnseen(err); err == nil || unseen {
			digests[word] = d.t.Digest(name)
		} else if dir, glob := path.Split(name); strings.ContainsAny(glob, "*?") && path.Ext(glob) != "" {
			entries, _ := d.t.ReadDir(path.Clean(dir))
			for _, entry := range slices.DeleteFunc(entries, func(e fs.DirEntry) bool {
				ok, _ := path.Match(glob, e.Name())
				return !ok
			}) {
				digests[word] += entry.Name() + d.t.Digest(dir+entry.Name())
			}
		}
	}
	return digests
}

func wordsIn(value any) (words []string) {
	switch value := value.(type) {
	case string:
		return append(strings.FieldsFunc(value, func(r rune) bool {
			return strings.ContainsRune(" \t\r\n=,\"'{}[]", r)
		}), value)
	case []any:
		for _, item := range value {
			words = append(words, wordsIn(item)...)
		}
	case map[string]any:
		for _, item := range value {
			words = append(words, wordsIn(item)...)
		}
	}
	return words
}

const (
	sopsValue  = "ENC["
	sopsReason = "ksops decrypts it, and daytwo runs no program; plan the output of kustomize build"
)

// ksops records each object of the files that ksops decrypts. SOPS usually leaves kinds and names readable.
func (p plugin) ksops() error {
	k, at, config := p.layer, p.at, p.config
	var args struct {
		Files      []string
		SecretFrom []map[string]any
	}
	if err := decode(config, &args); err != nil {
		return err
	}
	for _, entry := range args.Files {
		file, err := k.read(at, entry)
		if part, unseen := tree.AsUnseen(err); unseen {
			k.scope.addUnseen(at, part, false)
			continue
		}
		if err != nil {
			return err
		}
		docs, err := k.nodes(file)
		if err != nil {
			return err
		}
		for _, doc := range docs {
			part := encrypted(doc.id(), digestOf(doc))
			if strings.HasPrefix(scalarAt(doc.Node, "apiVersion"), sopsValue) {
				part = encrypted(object.ID{}, part.Digest)
			}
			if part.AffectedIDs == nil {
				part.Name = "the encrypted file " + file.base
			}
			part.Source = fmt.Sprintf("%s:%d", file.name, doc.line)
			k.scope.addUnseen(at, part, false)
		}
	}
	for _, fields := range args.SecretFrom {
		secret := object.Manifest{Unstructured: config.DeepCopy()}
		secret.Object = fields
		id := object.ID{Kind: "Secret", Namespace: secret.GetNamespace(), Name: secret.GetName()}
		k.scope.addUnseen(at, encrypted(id, object.Digest(fields, k.namedFiles(secret))), false)
	}
	return nil
}

func encrypted(id object.ID, digest string) object.Unseen {
	id = manifest.WithoutEncryptedFields(id)
	part := object.Unseen{Name: "the encrypted " + id.String(), Reason: sopsReason, Digest: digest}
	if id.Kind != "" {
		part.AffectedIDs = []object.ID{id}
	}
	return part
}
