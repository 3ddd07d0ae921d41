//! Accounts whose keys are published, so that anyone can take what they hold on a real chain.

use super::Chain;
use crate::common::*;
use alloy_primitives::{Address, address};

/// The seller, buyer, relayer, facilitator and minter of `farebox sandbox`.
const SANDBOX: [Address; 5] = [
    address!("0xAE355dEBC3F701226fCf2b69666D5D475b164bd2"),
    address!("0xCc5DE527C65F108f2Ea50F03bf6AEAC2E73f6451"),
    address!("0x2D96844B82518187B2c4D312d2A0003ddC13F1cA"),
    address!("0x8496DeDA549480971C42FC5Ff0Ea2D18a2f4acC1"),
    address!("0xbe4742C0272B83905030e39AF337798A8cf7E78c"),
];

/// The accounts that anvil and Hardhat fund.
const DEVELOPMENT: [Address; 20] = [
    address!("0xf39Fd6e51aad88F6F4ce6aB8827279cffFb92266"),
    address!("0x70997970C51812dc3A010C7d01b50e0d17dc79C8"),
    address!("0x3C44CdDdB6a900fa2b585dd299e03d12FA4293BC"),
    address!("0x90F79bf6EB2c4f870365E785982E1f101E93b906"),
    address!("0x15d34AAf54267DB7D7c367839AAf71A00a2C6A65"),
    address!("0x9965507D1a55bcC2695C58ba16FB37d819B0A4dc"),
    address!("0x976EA74026E726554dB657fA54763abd0C3a0aa9"),
    address!("0x14dC79964da2C08b23698B3D3cc7Ca32193d9955"),
    address!("0x23618e81E3f5cdF7f54C3d65f7FBc0aBf5B21E8f"),
    address!("0xa0Ee7A142d267C1f36714E4a8F75612F20a79720"),
    address!("0xBcd4042DE499D14e55001CcbB24a551F3b954096"),
    address!("0x71bE63f3384f5fb98995898A86B02Fb2426c5788"),
    address!("0xFABB0ac9d68B0B445fB7357272Ff202C5651694a"),
    address!("0x1CBd3b2770909D4e10f157cABC84C7264073C9Ec"),
    address!("0xdF3e18d64BC6A983f673Ab319CCaE4f1a57C7097"),
    address!("0xcd3B766CCDd6AE721141F452C550Ca635964ce71"),
    address!("0x2546BcD3c84621e976D8185a91A922aE77ECEc30"),
    address!("0xbDA5747bFD65F08deb54cb465eB87D40e51B197E"),
    address!("0xdD2FD4581271e230360230F9337D5c0430Bf44C0"),
    address!("0x8626f6940E2eb28930eFb4CeF49B2d1F2C9C1199"),
];

/// The ids that anvil, Hardhat and Ganache give to a chain of their own.
const DEVELOPMENT_CHAINS: [u64; 2] = [31337, 1337];

/// Refuses `account`, which `setting` gave, where it could get real money. `is_local` says that
/// everything which settles is on this machine, as in a test on a fork of a mainnet.
pub fn refuse(
    setting: &Setting,
    account: Address,
    chain: &Chain,
    is_local: bool,
) -> Result<(), Error> {
    let whose = if chain.is_testnet() || DEVELOPMENT_CHAINS.contains(&chain.id) {
        return Ok(());
    } else if SANDBOX.contains(&account) {
        "the sandbox's"
    } else if DEVELOPMENT.contains(&account) && !is_local {
        "anvil's and Hardhat's"
    } else {
        return Ok(());
    };
    Err(setting.error(format_args!(
        "is one of {whose} accounts. Its key is public, so on {} anyone can take what it holds. \
         Use a wallet of your own",
        chain.network()
    )))
}
