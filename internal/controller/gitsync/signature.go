package gitsync

import (
	"bytes"
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"hash"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

const (
	// maxPayload is what GitHub sends at most. Only the first maxParsed bytes are held in memory.
	maxPayload = 25 << 20
	maxParsed  = 1 << 20
)

// admit authenticates a webhook call. A call with the key in its path is always accepted. A call that is authenticated
// by a header is ignored if it is a ping or is about another branch.
func admit(req *http.Request, key []byte, gitRef string) answer {
	if len(key) == 0 {
		return forbidden
	}
	if sameSecret([]byte(req.PathValue("key")), key) {
		return accepted
	}
	header := req.Header.Get
	// Azure DevOps signs nothing, and sends a password.
	_, password, _ := req.BasicAuth()
	hasKey := sameSecret([]byte(header("X-Gitlab-Token")), key) || sameSecret([]byte(password), key)
	signature := signatureOf(req.Header, key)
	switch {
	case len(signature.claimed) == 0 && !hasKey:
		return forbidden
	case req.ContentLength > maxPayload:
		return tooLarge
	}

	body := io.TeeReader(http.MaxBytesReader(nil, req.Body, maxPayload), signature.mac)
	payload, err := io.ReadAll(io.LimitReader(body, maxParsed))
	if err == nil {
		_, err = io.Copy(io.Discard, body)
	}
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return tooLarge
	}
	proven := hasKey || signature.valid()
	if field, isForm := bytes.CutPrefix(payload, []byte("payload=")); isForm {
		// GitHub signs the form. Gitea and Forgejo sign its one field.
		text, _ := url.QueryUnescape(string(field))
		payload = []byte(text)
		signature.mac.Reset()
		signature.mac.Write(payload)
		proven = proven || signature.valid()
	}
	switch {
	case err != nil || !proven:
		return forbidden
	case header("X-GitHub-Event") == "ping" || header("X-Event-Key") == "diagnostics:ping" ||
		!mayAffectRef(payload, gitRef):
		return ignored
	}
	return accepted
}

// signature is the HMACs that a call claims for its body, and the hash that computes the real one.
type signature struct {
	claimed [][]byte
	mac     hash.Hash
}

func signatureOf(headers http.Header, key []byte) signature {
	header := headers.Get
	// GitLab's signing token follows Standard Webhooks: a key in Base64, and a list of signatures that cover two
	// headers too.
	encoded, isSigningToken := strings.CutPrefix(string(key), "whsec_")
	raw, err := base64.StdEncoding.DecodeString(encoded)
	if list := header("Webhook-Signature"); isSigningToken && err == nil && len(raw) > 0 && list != "" {
		s := signature{mac: hmac.New(sha256.New, raw)}
		s.mac.Write([]byte(header("Webhook-Id") + "." + header("Webhook-Timestamp") + "."))
		for entry := range strings.FieldsSeq(list) {
			if sum, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(entry, "v1,")); err == nil {
				s.claimed = append(s.claimed, sum)
			}
		}
		return s
	}
	s := signature{mac: hmac.New(sha256.New, key)}
	text := cmp.Or(header("X-Hub-Signature-256"), header("X-Gitea-Signature"), header("X-Forgejo-Signature"),
		header("X-Hub-Signature"))
	if sum, _ := hex.DecodeString(strings.TrimPrefix(text, "sha256=")); len(sum) > 0 {
		s.claimed = [][]byte{sum}
	}
	return s
}

func (s signature) valid() bool {
	sum := s.mac.Sum(nil)
	return slices.ContainsFunc(s.claimed, func(claimed []byte) bool { return hmac.Equal(claimed, sum) })
}

// sameSecret compares hashes in constant time, so that timing reveals neither the values nor their lengths.
func sameSecret(a, b []byte) bool {
	hashOfA, hashOfB := sha256.Sum256(a), sha256.Sum256(b)
	return hmac.Equal(hashOfA[:], hashOfB[:])
}

// push has the fields in which Git hosts' payloads name the pushed refs.
type push struct {
	// Ref is sent by GitHub, GitLab and Gitea.
	Ref string `json:"ref"`
	// Changes is sent by Bitbucket Data Center, and Push by Bitbucket Cloud.
	Changes []struct {
		RefID string `json:"refId"`
	} `json:"changes"`
	Push struct {
		Changes []struct {
			Old named `json:"old"`
			New named `json:"new"`
		} `json:"changes"`
	} `json:"push"`
	// Resource is sent by Azure DevOps.
	Resource struct {
		RefUpdates []named `json:"refUpdates"`
	} `json:"resource"`
}

type named struct {
	Name string `json:"name"`
}

// mayAffectRef reports whether a payload may be about gitRef. When in doubt it is true: a needless run costs little.
func mayAffectRef(payload []byte, gitRef string) bool {
	var p push
	if gitRef == "" || gitRef == "HEAD" || json.Unmarshal(payload, &p) != nil {
		return true
	}
	refs := []string{p.Ref}
	for _, change := range p.Changes {
		refs = append(refs, change.RefID)
	}
	for _, change := range p.Push.Changes {
		refs = append(refs, change.Old.Name, change.New.Name)
	}
	for _, update := range p.Resource.RefUpdates {
		refs = append(refs, update.Name)
	}
	refs = slices.DeleteFunc(refs, func(ref string) bool { return ref == "" })
	return len(refs) == 0 || slices.ContainsFunc(refs, func(ref string) bool {
		return shortRef(ref) == shortRef(gitRef)
	})
}

func shortRef(ref string) string {
	for _, prefix := range []string{"refs/", "heads/", "tags/", "origin/"} {
		ref = strings.TrimPrefix(ref, prefix)
	}
	return ref
}
