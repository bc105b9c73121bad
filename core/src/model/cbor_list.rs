//! For `#[cbor(with = "cbor_list")]`: a list of bounded length as a CBOR array.

use heapless::Vec;
use minicbor::decode::Error as DecodeError;
use minicbor::encode::{Error as EncodeError, Write};
use minicbor::{Decode, Decoder, Encode, Encoder};

pub fn encode<C, T: Encode<C>, W: Write, const N: usize>(
    list: &Vec<T, N>,
    encoder: &mut Encoder<W>,
    context: &mut C,
) -> Result<(), EncodeError<W::Error>> {
    list.as_slice().encode(encoder, context)
}

pub fn decode<'b, C, T: Decode<'b, C>, const N: usize>(
    decoder: &mut Decoder<'b>,
    context: &mut C,
) -> Result<Vec<T, N>, DecodeError> {
    let mut list = Vec::new();
    for item in decoder.array_iter_with(context)? {
        list.push(item?).map_err(|_| DecodeError::message("the list is too long"))?;
    }
    Ok(list)
}

/// With `has_nil`, an empty list is left out, and a missing one is empty.
pub fn is_nil<T, const N: usize>(list: &Vec<T, N>) -> bool {
    list.is_empty()
}

pub fn nil<T, const N: usize>() -> Option<Vec<T, N>> {
    Some(Vec::new())
}
