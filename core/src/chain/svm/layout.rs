//! The bytes of a transaction. Solana's own crates for this link `std`, so they serve only as the
//! reference in the tests.

use super::{Address, Hash, Signature};
use crate::prelude::*;
use solana_instruction::{AccountMeta, Instruction};
use solana_short_vec::{ShortU16, decode_shortu16_len};

const VERSION_0: u8 = 0x80;
const VERSION_1: u8 = 0x81;

/// Accounts are named by one byte.
const MAX_ACCOUNTS: usize = 256;

/// A message whose indices and counts agree.
#[derive(Clone)]
pub(super) struct Message {
    pub bytes: Vec<u8>,
    pub signers: usize,
    pub accounts: Vec<Address>,
    /// How many more accounts its lookup tables add.
    pub looked_up: usize,
    pub blockhash: Hash,
    pub calls: Vec<Invocation>,
}

/// One of a transaction's instructions.
#[derive(Clone)]
pub struct Invocation {
    pub program: Address,
    /// Indices of the transaction's accounts. The fee payer's is 0.
    pub accounts: Vec<u8>,
    pub data: Vec<u8>,
}

impl Invocation {
    /// The fee payer is no program, and a program cannot come from a table.
    fn new(listed: &[Address], program: u8, accounts: &[u8], data: &[u8]) -> Option<Self> {
        let program = *listed.get(usize::from(program)).filter(|_| program > 0)?;
        Some(Self { program, accounts: accounts.into(), data: data.into() })
    }
}

impl Message {
    pub fn is_version_1(&self) -> bool {
        self.bytes.starts_with(&[VERSION_1])
    }

    /// A version 0 message without lookup tables.
    pub fn compile(fee_payer: Address, calls: &[Instruction], blockhash: &Hash) -> Option<Self> {
        let accounts = in_order(fee_payer, calls);
        let index = |address| {
            u8::try_from(accounts.iter().position(|account| account.pubkey == address)?).ok()
        };
        let count = |fits: fn(&&AccountMeta) -> bool| {
            u8::try_from(accounts.iter().filter(fits).count()).ok()
        };
        let length = |n: usize| wincode::serialize(&ShortU16(n.try_into().ok()?)).ok();

        let mut bytes = vec![
            VERSION_0,
            count(|it| it.is_signer)?,
            count(|it| it.is_signer && !it.is_writable)?,
            count(|it| !it.is_signer && !it.is_writable)?,
        ];
        bytes.extend(length(accounts.len())?);
        bytes.extend(accounts.iter().flat_map(|account| account.pubkey.to_bytes()));
        bytes.extend(blockhash.as_bytes());
        bytes.extend(length(calls.len())?);
        for call in calls {
            bytes.push(index(call.program_id)?);
            bytes.extend(length(call.accounts.len())?);
            for account in &call.accounts {
                bytes.push(index(account.pubkey)?);
            }
            bytes.extend(length(call.data.len())?);
            bytes.extend(&call.data);
        }
        bytes.extend(length(0)?);
        Reader(&bytes).message()
    }
}

/// The fee payer, then the signers, then the rest, with the writable ones first in each group.
fn in_order(fee_payer: Address, calls: &[Instruction]) -> Vec<AccountMeta> {
    let mut accounts = vec![AccountMeta::new(fee_payer, true)];
    for call in calls {
        for used in
            [&AccountMeta::new_readonly(call.program_id, false)].into_iter().chain(&call.accounts)
        {
            match accounts.iter_mut().find(|known| known.pubkey == used.pubkey) {
                Some(known) => {
                    known.is_signer |= used.is_signer;
                    known.is_writable |= used.is_writable;
                }
                None => accounts.push(used.clone()),
            }
        }
    }
    accounts[1..].sort_unstable_by_key(|it| (!it.is_signer, !it.is_writable, it.pubkey));
    accounts
}

/// Version 1 has its signatures last, and the others first, after their count.
pub(super) fn read(bytes: &[u8]) -> Option<(Vec<Signature>, Message)> {
    let mut reader = Reader(bytes);
    let (signatures, message) = if bytes.starts_with(&[VERSION_1]) {
        let message = reader.message()?;
        (reader.arrays(message.signers)?, message)
    } else {
        let count = reader.byte().filter(|count| *count < VERSION_0)?;
        (reader.arrays(count.into())?, reader.message().filter(|it| !it.is_version_1())?)
    };
    (reader.0.is_empty() && signatures.len() == message.signers).then_some((signatures, message))
}

pub(super) fn write(signatures: &[Signature], message: &Message) -> Vec<u8> {
    let signed: Vec<u8> = signatures.iter().flat_map(|it| *it.as_array()).collect();
    match message.is_version_1() {
        true => [&message.bytes[..], &signed].concat(),
        false => [&[signatures.len() as u8][..], &signed, &message.bytes].concat(),
    }
}

struct Reader<'a>(&'a [u8]);

/// What follows a message's header: its accounts, its blockhash and its instructions.
type Body = (Vec<Address>, Hash, Vec<Invocation>);

impl<'a> Reader<'a> {
    fn message(&mut self) -> Option<Message> {
        let start = self.0;
        // A legacy message has no prefix, and begins with a count.
        let prefix = if *start.first()? < VERSION_0 { None } else { self.byte() };
        let [signers, read_only_signers, read_only_others] = self.array()?.map(usize::from);
        let ((accounts, blockhash, calls), looked_up) = match prefix {
            None => (self.body()?, 0),
            Some(VERSION_0) => (self.body()?, self.lookups()?),
            Some(VERSION_1) => (self.body_of_version_1()?, 0),
            Some(_) => return None,
        };
        let all = accounts.len() + looked_up;
        let is_sound = |call: &Invocation| call.accounts.iter().all(|&it| usize::from(it) < all);
        // The fee payer is writable.
        let agrees = read_only_signers < signers
            && signers + read_only_others <= accounts.len()
            && all <= MAX_ACCOUNTS
            && calls.iter().all(is_sound);
        let bytes = start[..start.len() - self.0.len()].to_vec();
        agrees.then_some(Message { bytes, signers, accounts, looked_up, blockhash, calls })
    }

    fn body(&mut self) -> Option<Body> {
        let count = self.length()?;
        let (accounts, blockhash) = (self.arrays(count)?, Hash::new_from_array(self.array()?));
        let call = |it: &mut Self| Invocation::new(&accounts, it.byte()?, it.list()?, it.list()?);
        let calls = (0..self.length()?).map(|_| call(self)).collect::<Option<_>>()?;
        Some((accounts, blockhash, calls))
    }

    /// Gives the number of accounts that they add. Each table must add one.
    fn lookups(&mut self) -> Option<usize> {
        let table = |reader: &mut Self| {
            reader.array::<32>()?;
            Some(reader.list()?.len() + reader.list()?.len()).filter(|added| *added > 0)
        };
        (0..self.length()?).map(|_| table(self)).sum()
    }

    /// SIMD-0385. Each bit of the mask stands for four bytes of settings.
    fn body_of_version_1(&mut self) -> Option<Body> {
        let mask = u32::from_le_bytes(self.array()?);
        let blockhash = Hash::new_from_array(self.array()?);
        let [call_count, account_count] = self.array()?.map(usize::from);
        let accounts = self.arrays(account_count)?;
        self.take(4 * mask.count_ones() as usize)?;
        let heads: Vec<[u8; 4]> = self.arrays(call_count)?;
        let call = |[program, count, low, high]: [u8; 4]| {
            let used = self.take(count.into())?;
            let data = self.take(u16::from_le_bytes([low, high]).into())?;
            Invocation::new(&accounts, program, used, data)
        };
        let calls = heads.into_iter().map(call).collect::<Option<_>>()?;
        Some((accounts, blockhash, calls))
    }

    fn take(&mut self, count: usize) -> Option<&'a [u8]> {
        self.0.split_off(..count)
    }

    fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.take(N)?.try_into().ok()
    }

    fn arrays<const N: usize, T: From<[u8; N]>>(&mut self, count: usize) -> Option<Vec<T>> {
        (0..count).map(|_| self.array().map(T::from)).collect()
    }

    /// Only the shortest spelling is taken, so that a message has one form.
    fn length(&mut self) -> Option<usize> {
        let (length, size) = decode_shortu16_len(self.0).ok()?;
        self.take(size).map(|_| length)
    }

    fn list(&mut self) -> Option<&'a [u8]> {
        let length = self.length()?;
        self.take(length)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use fastrand::Rng;
    use solana_message::{AddressLookupTableAccount, VersionedMessage, legacy, v0, v1};
    use solana_transaction::versioned::VersionedTransaction;

    const FEE_PAYER: Address = Address::new_from_array([3; 32]);
    const BLOCKHASH: Hash = Hash::new_from_array([9; 32]);

    fn address(byte: u8) -> Address {
        Address::new_from_array([byte; 32])
    }

    fn calls(rng: &mut Rng) -> Vec<Instruction> {
        let account = |rng: &mut Rng| AccountMeta {
            pubkey: address(rng.u8(..8)),
            is_signer: rng.u8(..4) == 0,
            is_writable: rng.bool(),
        };
        let call = |rng: &mut Rng| Instruction {
            program_id: address(rng.u8(10..13)),
            accounts: (0..rng.u8(..5)).map(|_| account(rng)).collect(),
            data: vec![rng.u8(..); rng.choice([0, 3, 127, 128]).unwrap()],
        };
        (0..rng.u8(..4)).map(|_| call(rng)).collect()
    }

    fn reference(rng: &mut Rng) -> Vec<u8> {
        let calls = calls(rng);
        let tables = [AddressLookupTableAccount {
            key: address(20),
            addresses: vec![address(1), address(2)],
        }];
        let settings =
            v1::TransactionConfig::empty().with_priority_fee(5).with_compute_unit_limit(9);
        let message = match rng.u8(..3) {
            0 => VersionedMessage::Legacy(legacy::Message::new_with_blockhash(
                &calls,
                Some(&FEE_PAYER),
                &BLOCKHASH,
            )),
            1 => VersionedMessage::V0(
                v0::Message::try_compile(&FEE_PAYER, &calls, &tables, BLOCKHASH).unwrap(),
            ),
            _ => VersionedMessage::V1(
                v1::Message::try_compile_with_config(&FEE_PAYER, &calls, BLOCKHASH, settings)
                    .unwrap(),
            ),
        };
        let signatures =
            (0..message.header().num_required_signatures).map(|n| [n; 64].into()).collect();
        wincode::serialize(&VersionedTransaction { signatures, message }).unwrap()
    }

    #[test]
    fn a_message_is_compiled_as_solanas_crate_does_it() {
        let mut rng = Rng::with_seed(1);
        for _ in 0..300 {
            let calls = calls(&mut rng);
            let theirs = v0::Message::try_compile(&FEE_PAYER, &calls, &[], BLOCKHASH).unwrap();
            assert_eq!(
                Message::compile(FEE_PAYER, &calls, &BLOCKHASH).unwrap().bytes,
                theirs.serialize()
            );
        }
    }

    #[test]
    fn damaged_or_whole_a_transaction_is_read_as_solanas_crate_reads_it() {
        let (mut rng, mut accepted) = (Rng::with_seed(2), 0);
        for _ in 0..20_000 {
            let mut bytes = reference(&mut rng);
            for _ in 0..rng.u8(..3) {
                let at = rng.usize(..bytes.len());
                match rng.u8(..4) {
                    0 => bytes.insert(at, rng.choice([0, 1, 0x80]).unwrap()),
                    1 => bytes[at] = rng.u8(..),
                    _ => bytes[at] = bytes[at].wrapping_add(rng.choice([1, 255]).unwrap()),
                }
            }
            let theirs = wincode::deserialize_exact::<VersionedTransaction>(&bytes).ok();
            let Some(theirs) = theirs.filter(|it| it.sanitize().is_ok()) else {
                // Version 1 has further rules. We read it only after a cluster has executed it.
                assert!(read(&bytes).is_none_or(|(_, ours)| ours.is_version_1()));
                continue;
            };
            let (signatures, ours) = read(&bytes).unwrap();
            assert_eq!(write(&signatures, &ours), bytes);
            assert_eq!(signatures, theirs.signatures);
            assert_eq!(ours.bytes, theirs.message.serialize());
            assert_eq!(ours.accounts, theirs.message.static_account_keys());
            assert_eq!(&ours.blockhash, theirs.message.recent_blockhash());
            let calls = theirs.message.instructions().iter().map(|it| {
                (ours.accounts[usize::from(it.program_id_index)], &it.accounts, &it.data)
            });
            assert!(calls.eq(ours.calls.iter().map(|it| (it.program, &it.accounts, &it.data))));
            accepted += 1;
        }
        assert!((8_000..18_000).contains(&accepted), "{accepted}");
    }
}
