//! A function's parameters, and its flow signatures in either spelling.

use proc_macro2::{Ident, TokenStream};
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::parse::{ParseStream, Parser};
use syn::{Attribute, FnArg, Meta, Pat, Token, Type};

use super::{Annotation, arguments, extract};
use crate::report::Report;
use crate::tokens::{bare, named};

pub struct Function {
    /// The `Gpu` of a leading `&Gpu`, which is not among the parameters.
    pub gpu: Option<Type>,
    pub parameters: Vec<Parameter>,
    pub signatures: Vec<Signature>,
    /// The `#[flow]` attributes that were taken off it.
    pub attributes: Vec<Attribute>,
    /// Whether it has annotations, even ones too wrong to make a signature.
    pub is_annotated: bool,
}

pub struct Parameter {
    /// Those that are not annotations.
    pub attributes: Vec<Attribute>,
    pub pattern: Pat,
    pub ty: Type,
}

/// One annotation for each parameter, if it passes its check.
pub struct Signature {
    pub name: Option<Ident>,
    pub annotations: Vec<Annotation>,
    /// Where an error about the whole of it points.
    pub tokens: TokenStream,
}

impl Parameter {
    /// Its name, unless it is a pattern.
    pub fn name(&self) -> Option<&Ident> {
        match &self.pattern {
            Pat::Ident(pattern) => Some(&pattern.ident),
            _ => None,
        }
    }

    /// Whether it is a skeleton's function, which may bring `Scalar`s along as operands.
    pub fn captures(&self) -> bool {
        self.attributes.iter().any(|it| super::is(it, "captures"))
    }

    /// What a message calls it.
    pub fn label(&self) -> String {
        match self.name() {
            Some(name) => crate::tokens::text(name),
            None => crate::tokens::text(&self.pattern),
        }
    }
}

impl Function {
    /// Takes the flow annotations off a function.
    pub fn parse(
        attributes: &mut Vec<Attribute>,
        signature: &mut syn::Signature,
        report: &mut Report,
    ) -> Self {
        let attributes = extract(attributes, "flow");
        let (mut gpu, mut parameters, mut marks) = (None, Vec::new(), Vec::new());
        for (position, input) in signature.inputs.iter_mut().enumerate() {
            let FnArg::Typed(input) = input else { continue };
            let own = input.attrs.extract_if(.., |mark| is_annotation(mark));
            let own: Vec<_> = own.collect();
            if let Some(ty) = gpu_of(&input.ty).filter(|_| position == 0) {
                if let Some(mark) = own.first() {
                    report.error(mark, "a leading `&Gpu` is not annotated: remove this");
                }
                gpu = Some(ty.clone());
                continue;
            }
            let (pattern, ty) = ((*input.pat).clone(), (*input.ty).clone());
            parameters.push(Parameter {
                attributes: input.attrs.clone(),
                pattern,
                ty,
            });
            marks.push(own);
        }

        let mut signatures = Vec::new();
        let mut default_list = None;
        for attribute in &attributes {
            let lists = arguments(attribute)
                .and_then(|tokens| (|input: ParseStream| lists(attribute, input)).parse2(tokens));
            for list in report.take(lists).into_iter().flatten() {
                if list.name.is_none() {
                    default_list = Some(attribute);
                }
                signatures.extend(list.read(report));
            }
        }

        let first_mark = marks.iter().flatten().next();
        match (first_mark, default_list) {
            (Some(mark), Some(_)) => report.error(
                mark,
                "the flow signature is spelled twice: keep either the list in `#[flow(..)]` or \
                 the annotations on the parameters",
            ),
            (Some(_), None) => signatures.extend(marked(&parameters, &marks, report)),
            (None, _) => {}
        }
        // A bare `#[flow]` with nothing else is an empty list.
        let is_bare = |it: &Attribute| arguments(it).is_ok_and(|tokens| tokens.is_empty());
        if let Some(attribute) = attributes.first()
            && first_mark.is_none()
            && attributes.iter().all(is_bare)
        {
            signatures.push(Signature {
                name: None,
                annotations: Vec::new(),
                tokens: attribute.to_token_stream(),
            });
        }
        Self {
            is_annotated: first_mark.is_some() || !attributes.is_empty(),
            gpu,
            parameters,
            signatures,
            attributes,
        }
    }
}

/// The `Gpu` in `&Gpu`.
pub fn gpu_of(ty: &Type) -> Option<&Type> {
    let Type::Reference(reference) = bare(ty) else {
        return None;
    };
    let is_gpu = reference.mutability.is_none() && named(&reference.elem, "Gpu").is_some();
    is_gpu.then_some(&reference.elem)
}

pub(super) fn is_annotation(attribute: &Attribute) -> bool {
    // Every attribute that Rust allows on a parameter takes arguments.
    matches!(&attribute.meta, Meta::Path(path) if path.get_ident().is_some())
}

/// A signature whose words have not been looked up.
struct List {
    name: Option<Ident>,
    words: Vec<Ident>,
    tokens: TokenStream,
}

impl List {
    fn read(self, report: &mut Report) -> Option<Signature> {
        let read = |word| report.take(Annotation::new(word));
        let annotations: Vec<_> = self.words.iter().map(read).collect();
        Some(Signature {
            name: self.name,
            annotations: annotations.into_iter().collect::<Option<_>>()?,
            tokens: self.tokens,
        })
    }
}

/// Parses `R, W, name = (GR, GW)`.
fn lists(attribute: &Attribute, input: ParseStream) -> syn::Result<Vec<List>> {
    let (mut lists, mut unnamed) = (Vec::new(), Vec::new());
    while !input.is_empty() {
        let first = word(input)?;
        if input.parse::<Option<Token![=]>>()?.is_some() {
            if !input.peek(syn::token::Paren) {
                let message = format!("a named signature is a list, as in `{first} = (R, W, NA)`");
                return Err(syn::Error::new(first.span(), message));
            }
            let inside;
            syn::parenthesized!(inside in input);
            let words = inside.parse_terminated(word, Token![,])?;
            lists.push(List {
                tokens: first.to_token_stream(),
                name: Some(first),
                words: words.into_iter().collect(),
            });
        } else {
            unnamed.push(first);
        }
        if !input.is_empty() && input.parse::<Option<Token![,]>>()?.is_none() {
            return Err(input.error("separate the annotations with commas"));
        }
    }
    if !unnamed.is_empty() {
        lists.push(List {
            name: None,
            words: unnamed,
            tokens: attribute.to_token_stream(),
        });
    }
    Ok(lists)
}

fn word(input: ParseStream) -> syn::Result<Ident> {
    let expected = format!("expected a flow annotation; {}", Annotation::EXPECTED);
    Ident::parse_any(input).map_err(|error| syn::Error::new(error.span(), expected))
}

/// The signature that is spelled on the parameters.
fn marked(
    parameters: &[Parameter],
    marks: &[Vec<Attribute>],
    report: &mut Report,
) -> Option<Signature> {
    let read = |(parameter, marks): (&Parameter, &Vec<Attribute>)| match &marks[..] {
        [mark] => report.take(Annotation::new(mark.path().get_ident()?)),
        [] => {
            let name = parameter.label();
            let message = format!(
                "`{name}` has no flow annotation: write `#[NA]` before a value, and `#[R]`, \
                 `#[W]` or `#[RW]` before a container"
            );
            report.error(&parameter.pattern, message);
            None
        }
        [_, second, ..] => {
            let message = "a parameter takes one annotation; to read and write, use `#[RW]`";
            report.error(second, message);
            None
        }
    };
    let annotations: Vec<_> = parameters.iter().zip(marks).map(read).collect();
    Some(Signature {
        name: None,
        annotations: annotations.into_iter().collect::<Option<_>>()?,
        tokens: marks.iter().flatten().next().to_token_stream(),
    })
}
