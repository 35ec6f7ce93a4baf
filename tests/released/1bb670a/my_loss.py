from simcse_core import LossSettings, contrastive_loss


def scaled(z1, z2, z3, temperature, weight):
    from scaling import FACTOR

    return FACTOR * weight * contrastive_loss(z1, z2, z3, LossSettings(temperature))
